"""A QEMU guest for an EC2 instance, with a stand-in for its metadata service."""
import http.server
import json
import secrets
import threading

from lab.managers import ROOT

IMAGE = ROOT / ".tools" / "guest"

# Addresses in QEMU's private network, which exist only for the guest. workers.yaml and guest/ name them too.
API_SERVER, METADATA, AWS = "10.0.2.100", "10.0.2.101", "10.0.2.102"

# cloud-init knows EC2 by a system UUID that starts so, and then asks for session tokens.
UUID = "ec200000-0000-4000-8000-000000000000"


class MetadataHandler(http.server.BaseHTTPRequestHandler):
    def do_PUT(self):
        self.reply(self.server.token if self.path == "/latest/api/token" else None)

    def do_GET(self):
        if self.headers["x-aws-ec2-metadata-token"] != self.server.token.decode():
            return self.send_error(401)
        found = self.server.tree
        for name in filter(None, self.path.split("/")[2:]):  # Every version of the API is the same.
            found = found.get(name) if isinstance(found, dict) else None
        if isinstance(found, dict):
            found = "\n".join(name + "/" * isinstance(child, dict) for name, child in found.items())
        self.reply(found.encode() if isinstance(found, str) else found)

    def reply(self, body):
        if body is None:
            return self.send_error(404)
        self.send_response(200)
        self.send_header("Content-Length", len(body))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


def serve_metadata(instance, user_data):
    zone = instance["Placement"]["AvailabilityZone"]
    keys = {"AccessKeyId": "ASIAnode", "SecretAccessKey": "test", "Token": "test"}
    identity = {"instanceId": instance["InstanceId"], "availabilityZone": zone, "region": zone[:-1]}
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), MetadataHandler)
    server.token = secrets.token_hex().encode()
    server.tree = {
        "user-data": user_data,
        "dynamic": {"instance-identity": {"document": json.dumps(identity)}},
        "meta-data": {"instance-id": instance["InstanceId"], "local-hostname": instance["PrivateDnsName"],
                      "placement": {"availability-zone": zone},
                      "iam": {"security-credentials": {"node": json.dumps(keys)}}}}
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server


class Guest:
    """It reaches the API server, the simulator and its metadata service, and nothing else."""

    def __init__(self, plane, instance, user_data):
        self.id, self.node_name, self.user_data = instance["InstanceId"], instance["PrivateDnsName"], user_data
        self.metadata = serve_metadata(instance, user_data)
        ports = {f"{API_SERVER}:6443": plane.port, f"{AWS}:80": plane.simulator_port,
                 f"{METADATA}:80": self.metadata.server_port}
        forwards = [f"guestfwd=tcp:{address}-cmd:socat - TCP:127.0.0.1:{port}" for address, port in ports.items()]
        self.process = plane.spawn(self.id, [
            "qemu-system-x86_64", "-nodefaults", "-display", "none", "-serial", "stdio", "-no-reboot",
            "-accel", "tcg,tb-size=256", "-cpu", "max", "-m", "1024", "-device", "virtio-rng-pci",
            "-smbios", f"type=1,uuid={UUID},serial={UUID}",
            "-kernel", IMAGE / "vmlinuz", "-initrd", IMAGE / "initrd.img",
            "-append", "root=/dev/vda rw console=ttyS0 quiet mitigations=off",
            "-drive", f"file={IMAGE / 'disk.img'},format=raw,if=virtio,snapshot=on",
            "-nic", ",".join(["user", "model=virtio-net-pci", "restrict=on", *forwards])])

    def console(self):
        return self.process.log.read_text(errors="replace")

    def stop(self):
        self.process.stop()
        self.metadata.shutdown()
