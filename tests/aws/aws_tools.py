import time

import botocore.config
import botocore.session

REGION = "eu-west-1"


def client(service, url, key="test", secret="test", token=None):
    return botocore.session.Session().create_client(
        service, REGION, endpoint_url=url, aws_access_key_id=key, aws_secret_access_key=secret,
        aws_session_token=token, config=botocore.config.Config(retries={"total_max_attempts": 1}, proxies={}))


def until(probe, seconds=45):
    """The first true value of `probe`."""
    end = time.monotonic() + seconds
    while not (value := probe()):
        assert time.monotonic() < end, "gave up waiting"
        time.sleep(0.5)
    return value
