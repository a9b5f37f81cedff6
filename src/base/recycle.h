/* Trees are made of many small blocks that are soon freed, which is malloc's slowest case. */
#pragma once

/* From here on, jansson keeps a bounded number of freed blocks for its next use. They remain
 * malloc's blocks, so what it allocates can still be given to free. For one thread only. */
void recycle_tree_blocks(void);
