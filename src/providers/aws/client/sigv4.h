/* AWS Signature Version 4, which libcurl computes. */
#pragma once
#include "io/http.h"

extern const http_signer aws_sigv4;
