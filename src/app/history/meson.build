sources += files(
  'changes.c',
  'machines.c',
  'outside_edits.c',
  'pages.c',
  'query.c',
  'writer.c',
)
