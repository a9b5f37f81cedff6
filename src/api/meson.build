sources += files(
  'condition.c',
  'kind.c',
  'meta.c',
  'record.c',
  'selector.c',
)
