selector:
  matchLabels: {a: b}
  matchExpressions:
  - {key: c, operator: In, values: [d, e]}
  - {key: f, operator: NotIn, values: [g]}
  - {key: c, operator: Exists}
  - {key: h, operator: DoesNotExist}
labels: {a: b, c: d}
