about: Values that must stay private, such as bootstrap data, a kubeconfig or a cloud login.
fields:
  type: string | How the values are used.
  immutable: bool | Whether the values can no longer change.
  data: map of base64 | The values, encoded.
  stringData: map of string | Values as plain text. They override those of data.
