sources += files(
  'admission.c',
  'admitted.c',
  'condition.c',
  'convert.c',
  'edits.c',
  'empty_values.c',
  'inheritance.c',
  'instance_facts.c',
  'kind.c',
  'links.c',
  'manifest.c',
  'manifest_rules.c',
  'meta.c',
  'object_text.c',
  'provider_table.c',
  'publish.c',
  'record.c',
  'references.c',
  'rules.c',
  'selector.c',
  'state_annotation.c',
  'status_notes.c',
)

subdir('bootstrap')
subdir('core')
subdir('kubernetes')
