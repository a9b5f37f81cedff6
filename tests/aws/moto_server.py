"""moto's server, with the faults of moto 5.1 mended that stand in a client's way.

It cannot launch from a later template version that has user data, and it reports each instance with
the template's default version rather than its own. It also wants a signature on
AssumeRoleWithWebIdentity, which never has one, checks that of a GET as if its parameters were its body,
has no instance refreshes, and shows a template with the tags that it was created with. A group replaces
an instance within the very call that ends it through EC2, whereas AWS waits for a health check.

It has none of EKS's public parameters either, so what a test puts under /published/ is served as if under /aws/."""
import threading

import moto_eks
import moto_iam
from moto.autoscaling.models import AutoScalingBackend, InstanceState
from moto.autoscaling.responses import AutoScalingResponse
from moto.core.responses import ActionResult
from moto.ec2.models.launch_templates import LaunchTemplate, LaunchTemplateVersion
from moto.ec2.utils import parse_user_data
from moto.iam.access_control import IAMRequestBase
from moto.server import main
from moto.ssm.models import SimpleSystemManagerBackend
from moto.sts.responses import TokenResponse

make_member, report_template = InstanceState.__init__, InstanceState.launch_template.fget
authorize = TokenResponse._authenticate_and_authorize_normal_action
rebuild_request = IAMRequestBase._create_aws_request
replace_ended = AutoScalingBackend.notify_terminate_instances
get_parameter = SimpleSystemManagerBackend.get_parameter
HEALTH_CHECK_SECONDS = 5


def remember_version(self, *arguments, **options):
    make_member(self, *arguments, **options)
    group = self.auto_scaling_group
    self.version = group.ec2_launch_template.get_version(group.launch_template_version).number


def replace_at_health_check(self, instance_ids):
    check = threading.Timer(HEALTH_CHECK_SECONDS, replace_ended, (self, instance_ids))
    check.daemon = True
    check.start()


def get_published_parameter(self, name):
    return get_parameter(self, name) or get_parameter(self, name.replace("/aws/", "/published/", 1))


def user_data(self):
    data = self.data.get("UserData")
    return parse_user_data(data) if type(data) is str else data


def authorize_unless_web_identity(self, resource):
    if self._get_action() != "AssumeRoleWithWebIdentity":
        authorize(self, resource)


def rebuild_with_its_own_body(self):
    request = rebuild_request(self)
    if self._method == "GET":
        request.data = b""
    return request


IAMRequestBase._create_aws_request = rebuild_with_its_own_body
TokenResponse._authenticate_and_authorize_normal_action = authorize_unless_web_identity
AutoScalingResponse.describe_instance_refreshes = lambda self: ActionResult({"InstanceRefreshes": []})
AutoScalingBackend.notify_terminate_instances = replace_at_health_check
SimpleSystemManagerBackend.get_parameter = get_published_parameter
InstanceState.__init__ = remember_version
InstanceState.launch_template = property(lambda self: {**report_template(self), "Version": self.version})
LaunchTemplate.tags = property(LaunchTemplate.get_tags, lambda self, tags: None)
LaunchTemplateVersion.user_data = property(user_data)

if __name__ == "__main__":
    moto_eks.install()
    moto_iam.install()
    main()
