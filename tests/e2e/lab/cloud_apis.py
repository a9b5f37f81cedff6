"""Requests to `drover simulator` that do not come from drover."""
import json
import re
import urllib.parse
import urllib.request


class CloudApis:
    """Somebody who uses the clouds' own APIs."""

    def __init__(self, url, region="eu-west-1"):
        self.url, self.region = url, region

    def send(self, method, path, body=None, service="eks"):
        signed = f"AWS4-HMAC-SHA256 Credential=test/20270101/{self.region}/{service}/aws4_request"
        is_azure = path.startswith("/subscriptions/")
        request = urllib.request.Request(
            self.url + path + ("?api-version=2024-07-01" if is_azure else ""), method=method,
            data=body and (body if isinstance(body, str) else json.dumps(body)).encode(),
            headers={"Authorization": "Bearer test" if is_azure else signed})
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as reply:
            return re.sub(r"<RequestId>.*?</RequestId>", "", reply.read().decode())

    def query(self, service, action, **params):
        version = {"ec2": "2016-11-15", "autoscaling": "2011-01-01"}[service]
        form = {"Action": action, "Version": version, **{key.replace("_", "."): value for key, value in params.items()}}
        return self.send("POST", "/", urllib.parse.urlencode(form), service)
