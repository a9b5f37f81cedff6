sources += files(
  'curl_request.c',
  'http_server.c',
  'pem.c',
  'process.c',
  'real_http.c',
  'real_loop.c',
)
