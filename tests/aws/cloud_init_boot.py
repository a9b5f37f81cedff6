"""Takes user data through cloud-init's stages, with a folder for the file system. It runs under the system's Python.

Usage: cloud_init_boot.py ROOT stock|image-builder INSTANCE-ID <user-data

Only the crawl of the metadata service is replaced. Networks and host names are not configured."""
import json
import os
import sys
from pathlib import Path

from cloudinit import handlers, helpers, settings, sources, stages, util
from cloudinit.config.modules import Modules
from cloudinit.handlers.boot_hook import BootHookPartHandler
from cloudinit.handlers.jinja_template import render_jinja_payload_from_file
from cloudinit.sources import DataSourceEc2 as ec2

ROOT, DATASOURCE, INSTANCE_ID = Path(sys.argv[1]), sys.argv[2], sys.argv[3]
METADATA = {"instance-id": INSTANCE_ID, "local-hostname": "ip-10-0-0-7.eu-west-1.compute.internal",
            "placement": {"availability-zone": "eu-west-1a"}}
MODULES = {"cloud_init_modules": ["write-files"], "cloud_config_modules": ["runcmd"],
           "cloud_final_modules": ["scripts-user"]}


class ImageBuilderDataSource(ec2.DataSourceEc2):
    """Behaves as the datasource of image-builder 0.1.41 to 0.1.48 does. It runs boot hooks itself, before the link
    "instance" exists, and then takes a file that it expects them to have written for the user data. On the way
    it puts a "#" before a hook's last character."""

    def _get_data(self):
        super()._get_data()
        self.persist_instance_data()
        self.paths.datasource = self
        for part in self.get_userdata().walk():
            if part.get_content_type() == "text/cloud-boothook":
                hook = part.get_payload(decode=True).decode()
                BootHookPartHandler(self.paths, self).handle_part(
                    None, part.get_content_type(), handlers.PART_FN_TPL % 1, hook[:-1] + "#" + hook[-1],
                    settings.PER_ALWAYS)
        expected = ROOT / "etc/secret-userdata.txt"
        self.userdata_raw = render_jinja_payload_from_file(expected.read_text(), str(expected),
                                                           self.paths.get_runpath("instance_data_sensitive"))
        (ROOT / "etc/cloud/cloud.cfg.d/99_kubeadm_bootstrap.cfg").write_text(self.userdata_raw)
        return True


def refuse_to_leave_the_root(event, arguments):
    writes = event == "open" and isinstance(arguments[0], str) and arguments[2] & (os.O_WRONLY | os.O_RDWR)
    if writes or event in ("os.mkdir", "os.remove", "os.rename", "os.chmod"):
        assert arguments[0] == os.devnull or Path(arguments[0]).is_relative_to(ROOT), (event, arguments)
    assert event not in ("socket.connect", "socket.getaddrinfo"), (event, arguments)


def move_into_the_root():
    folders = {"cloud_dir": str(ROOT / "var/lib/cloud"), "run_dir": str(ROOT / "run/cloud-init")}
    set_paths = helpers.Paths.__init__
    helpers.Paths.__init__ = lambda self, _, ds=None: set_paths(self, folders, ds)
    stages.CLOUD_CONFIG, stages.RUN_CLOUD_CONFIG = str(ROOT / "etc/cloud/cloud.cfg"), str(ROOT / "run/cloud.cfg")
    util.chownbyname = util.read_conf_from_cmdline = lambda *_: {}
    (ROOT / "etc/cloud/cloud.cfg.d").mkdir(parents=True, exist_ok=True)
    Path(stages.CLOUD_CONFIG).write_text(json.dumps({
        "datasource_list": ["Ec2"], "def_log_file": str(ROOT / "log"), "system_info": {"distro": "debian"},
        **MODULES}))
    sys.addaudithook(refuse_to_leave_the_root)


def run_modules(init, section):
    _, failures = Modules(init).run_section(section)
    assert not failures, failures


def main():
    move_into_the_root()
    crawled = {"meta-data": METADATA, "user-data": sys.stdin.buffer.read()}
    ec2.DataSourceEc2.crawl_metadata = lambda _: crawled
    ec2.identify_platform = lambda: ec2.CloudNames.UNKNOWN
    needs = [sources.DEP_FILESYSTEM, sources.DEP_NETWORK]
    ec2.datasources = [({"stock": ec2.DataSourceEc2, "image-builder": ImageBuilderDataSource}[DATASOURCE], needs)]

    init = stages.Init(ds_deps=needs)
    init.initialize()
    init.purge_cache()
    init.fetch().persist_instance_data()
    init.instancify()
    init.update()
    is_first_boot, _ = init.cloudify().run("consume_data", init.consume_data, [settings.PER_INSTANCE],
                                           settings.PER_INSTANCE)
    if not is_first_boot:
        init.consume_data(settings.PER_ALWAYS)
    run_modules(init, "cloud_init_modules")

    for section in "cloud_config_modules", "cloud_final_modules":
        later = stages.Init(ds_deps=[])
        later.fetch(existing="trust")
        run_modules(later, section)


if __name__ == "__main__":
    main()
