"""What drover signs by itself, EKS's requests and its tokens, has the signature that botocore gives it."""
import base64
import contextlib
import datetime
import http.server
import json
import ssl
import threading
from unittest import mock
from urllib.parse import parse_qsl, urlsplit

import botocore.auth
import botocore.awsrequest
import botocore.credentials
import botocore.session
import pytest
from lab.plane import Plane
from workspace import CORE, document

SECRET = "wJalr/XUtn+FEMI"


@contextlib.contextmanager
def server(status, reply, tls=None):
    """Gives its URL, and a list of the path and headers of each GET."""
    seen = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            seen.append((self.path, self.headers))
            self.send_response(status)
            self.end_headers()
            self.wfile.write(json.dumps(reply).encode())

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as listening:
        if tls:
            listening.socket = tls.wrap_socket(listening.socket, server_side=True)
        threading.Thread(target=listening.serve_forever, args=[0.05]).start()
        try:
            yield f"{'https' if tls else 'http'}://127.0.0.1:{listening.server_port}", seen
        finally:
            listening.shutdown()


def at(time):
    return mock.patch("botocore.auth.get_current_datetime", lambda: datetime.datetime.strptime(time, "%Y%m%dT%H%M%SZ"))


def presigned_by_botocore(region, cluster, session_token, time):
    sts = botocore.session.Session().create_client(
        "sts", region, aws_access_key_id="AKID", aws_secret_access_key=SECRET, aws_session_token=session_token)
    sts.meta.events.register("before-sign", lambda request, **_: request.headers.add_header("x-k8s-aws-id", cluster))
    with at(time):
        return sts.generate_presigned_url("get_caller_identity", ExpiresIn=60, HttpMethod="GET")


@pytest.mark.parametrize("region, cluster, session_token", [
    ("eu-west-1", "shop", None), ("cn-north-1", "Shop_2", "to/ken+with=signs"), ("us-gov-west-1", "a:b/c", None)])
def test_signatures(here, simulator, region, cluster, session_token):
    keys = Plane(here.folder)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(keys.cert, keys.key)
    reference = {"apiGroup": f"controlplane.{CORE}", "kind": "AWSManagedControlPlane", "name": "shop"}
    files = here.write([document(f"{CORE}/v1beta2", "Cluster", "shop", spec={"controlPlaneRef": reference}),
                        document(f"controlplane.{CORE}/v1beta2", "AWSManagedControlPlane", "shop",
                                 spec={"region": region, "eksClusterName": cluster})])
    with server(401, {"kind": "Status", "message": "Unauthorized"}, tls) as (endpoint, to_cluster):
        described = {"endpoint": endpoint, "certificateAuthority": {"data": keys.ca_bundle},
                     "kubernetesNetworkConfig": {"serviceIpv4Cidr": "10.100.0.0/16"}}
        with server(200, {"cluster": described}) as (eks, to_eks):
            here.variables = {"AWS_ENDPOINT_URL": simulator, "AWS_ENDPOINT_URL_EKS": eks, "AWS_ACCESS_KEY_ID": "AKID",
                              "AWS_SECRET_ACCESS_KEY": SECRET, "AWS_SESSION_TOKEN": session_token or ""}
            refused = here.run("plan", "-f", files, status=1).stderr
    assert "access entry" in refused and "k8s-aws-v1" not in refused

    path, headers = to_eks[0]
    signed = {name: value for name, value in headers.items() if name.lower().startswith("x-amz-")}
    request = botocore.awsrequest.AWSRequest("GET", eks + path, signed)
    with at(headers["x-amz-date"]):
        botocore.auth.SigV4Auth(botocore.credentials.Credentials("AKID", SECRET, session_token), "eks",
                                region).add_auth(request)
    assert headers["authorization"] == request.headers["authorization"]

    prefix, encoded = to_cluster[0][1]["authorization"].split(".")
    assert prefix == "Bearer k8s-aws-v1" and "=" not in encoded
    ours = urlsplit(base64.urlsafe_b64decode(encoded + "==").decode())
    query = dict(parse_qsl(ours.query))
    theirs = urlsplit(presigned_by_botocore(region, cluster, session_token, query["X-Amz-Date"]))
    assert (ours[:3], query) == (theirs[:3], dict(parse_qsl(theirs.query)))
