current-context: c
contexts:
- {name: c, context: {cluster: k, user: u, namespace: n}}
clusters:
- name: k
  cluster:
    server: https://api.example:6443/base
    certificate-authority-data: LS0tLS1CRUdJTiBY
    tls-server-name: inner
    proxy-url: socks5://proxy.example:1080
users:
- {name: u, user: {token: t, as: a, as-groups: [g], client-certificate-data: LS0tLS1CRUdJTiBY, client-key-data: LS0tLS1CRUdJTiBY}}
- {name: v, user: {tokenFile: f, username: a, password: b, exec: {command: c, args: [a], env: [{name: A, value: b}]}}}
