# Each name is a libFuzzer target in NAME_fuzz.c, with first inputs in seeds/NAME/. Only `make fuzz`
# builds them, with clang; they are declared for any compiler so that clang-tidy knows their flags.
fuzz_targets = [
  'aws_replies',
  'kubeconfig',
  'watch_stream',
  'azure_replies',
  'durations',
  'manifests',
  'name_templates',
  'reviews',
  'selectors',
  'substitution',
]

foreach name : fuzz_targets
  executable(name + '_fuzz', name + '_fuzz.c', dependencies: internals,
    link_args: '-fsanitize=fuzzer', build_by_default: false)
endforeach
