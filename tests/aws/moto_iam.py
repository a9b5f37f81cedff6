"""Gives moto's IAM the resources and further actions that AWS checks a request for.

By itself moto checks one action, and against the resource "*" unless a role is assumed. Conditions stay unchecked.
moto has no policy simulator, so one is made from its own evaluation of the caller's inline policies."""
import json

from moto.core.responses import ActionResult
from moto.ec2.models import ec2_backends
from moto.iam.access_control import IAMPolicy, IAMRequestBase, PermissionResult
from moto.iam.responses import IamResponse

check_one = IAMRequestBase.check_action_permitted


def parameters_of(request):
    if request._service in ("ssm", "secretsmanager", "eks"):
        return json.loads(request._body or "{}")
    return {name: value[0] if isinstance(value, list) else value for name, value in request._data.items()}


def parameter_arn(request, name):
    """AWS's public parameters belong to no account."""
    account = "" if name.startswith("/aws/") else request.account_id
    return f"arn:aws:ssm:{request._region}:{account}:parameter/{name.lstrip('/')}"


def secret_arn(request, name):
    return f"arn:aws:secretsmanager:{request._region}:{request.account_id}:secret:{name}-a1b2c3"


def needs_of_launch(request, profile):
    """What is passed is the profile's role, whatever the profile is called."""
    yield from (("ec2:RunInstances", "*"), ("ec2:CreateTags", "*"))
    for each in request.backend.instance_profiles.values():
        if profile in (each.name, each.arn):
            yield from (("iam:PassRole", role.arn) for role in each.roles)


def needs_of_group(request, params):
    """Auto Scaling tries a template with the caller's rights whenever a group is given one."""
    given = {name.rsplit(".", 1)[-1]: value for name, value in params.items() if "LaunchTemplate" in name}
    if "LaunchTemplateId" in given:
        template = ec2_backends[request.account_id][request._region].get_launch_template(given["LaunchTemplateId"])
        data = template.get_version(given["Version"]).data
        profile = data.get("IamInstanceProfile", {})
        yield from needs_of_launch(request, profile.get("Name") or profile.get("Arn"))


def needs_of_nodegroup(request, params):
    """EKS reads the nodes' role, and its own, with the caller's rights."""
    own = "role/aws-service-role/eks-nodegroup.amazonaws.com/AWSServiceRoleForAmazonEKSNodegroup"
    yield "iam:GetRole", f"arn:aws:iam::{request.account_id}:{own}"
    yield from ((f"iam:{action}", params["nodeRole"]) for action in ("GetRole", "ListAttachedRolePolicies", "PassRole"))
    yield from (("eks:TagResource", "*"), ("ec2:DescribeSubnets", "*"))
    if "launchTemplate" in params:
        yield from needs_of_launch(request, None)


def needs_of(request, resource):
    params = parameters_of(request)
    has_tags = any(name.startswith(("Tags", "TagSpecification")) for name in params)
    if request._service == "ssm" and "Name" in params:
        resource = parameter_arn(request, params["Name"])
    if request._service == "secretsmanager" and params.keys() & {"Name", "SecretId"}:
        resource = secret_arn(request, params.get("Name") or params["SecretId"])
    yield request._action, resource

    tagging = {"ssm": "ssm:AddTagsToResource", "secretsmanager": "secretsmanager:TagResource", "ec2": "ec2:CreateTags"}
    if has_tags and request._service in tagging:
        yield tagging[request._service], resource
    if request._action == "ec2:RunInstances":
        profile = params.get("IamInstanceProfile.Name") or params.get("IamInstanceProfile.Arn")
        yield from needs_of_launch(request, profile)
    if request._action == "eks:CreateNodegroup":
        yield from needs_of_nodegroup(request, params)
    if request._service == "autoscaling":
        yield from needs_of_group(request, params)
        yield from (("iam:PassRole", value) for name, value in params.items() if name.endswith("RoleARN"))


def check_all(request, resource):
    for action, each in list(needs_of(request, resource)):
        request._action = action
        check_one(request, each)


def simulate_principal_policy(self):
    kind, *_, name = self._get_param("PolicySourceArn").rpartition(":")[2].split("/")
    principal = self.backend.get_user(name) if kind == "user" else self.backend.get_role(name)
    resource, = self._get_param("ResourceArns")

    def decide(action):
        verdicts = [IAMPolicy(each).is_action_permitted(action, resource) for each in principal.policies.values()]
        if PermissionResult.DENIED in verdicts:
            return "explicitDeny"
        return "allowed" if PermissionResult.PERMITTED in verdicts else "implicitDeny"

    return ActionResult({"EvaluationResults": [{"EvalActionName": action, "EvalDecision": decide(action)}
                                               for action in self._get_param("ActionNames")]})


def install():
    IamResponse.simulate_principal_policy = simulate_principal_policy
    IAMRequestBase.check_action_permitted = check_all
