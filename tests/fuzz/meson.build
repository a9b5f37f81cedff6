# Each name is a libFuzzer target in NAME_fuzz.c, with first inputs in seeds/NAME/. See `make fuzz`.
fuzz_targets = [
  'kubeconfig',
  'watch_stream',
  'durations',
  'manifests',
  'name_templates',
  'reviews',
  'selectors',
  'substitution',
]

if compiler.get_id() == 'clang'
  foreach name : fuzz_targets
    executable(name + '_fuzz', name + '_fuzz.c', dependencies: internals,
      link_args: '-fsanitize=fuzzer', build_by_default: false)
  endforeach
endif
