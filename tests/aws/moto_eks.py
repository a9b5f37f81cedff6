"""Gives moto's node groups what they lack: an Auto Scaling group with instances, and tags that can be changed.

moto also refuses good signatures of requests to EKS, as it decodes the path first.
It has no version updates, and those are not added here."""
import flask
from moto.autoscaling.models import autoscaling_backends
from moto.ec2.models import ec2_backends
from moto.eks.models import EKSBackend
from moto.iam.access_control import IAMRequestBase

check_signature = IAMRequestBase.check_signature
make_cluster = EKSBackend.create_cluster
create, describe = EKSBackend.create_nodegroup, EKSBackend.describe_nodegroup
update, delete = EKSBackend.update_nodegroup_config, EKSBackend.delete_nodegroup


def scaling_of(eks):
    return autoscaling_backends[eks.account_id][eks.region_name]


def group_name_of(nodegroup):
    return nodegroup.resources["autoScalingGroups"][0]["name"]


def create_cluster(self, **options):
    """The first security group that it is given stands for the one that EKS would make."""
    cluster = make_cluster(self, **options)
    for group in cluster.resources_vpc_config.get("securityGroupIds", [])[:1]:
        cluster.resources_vpc_config["clusterSecurityGroupId"] = group
    return cluster


def create_nodegroup(self, **options):
    nodegroup = create(self, **{**options, "version": self.clusters[options["cluster_name"]].version})
    ec2 = ec2_backends[self.account_id][self.region_name]
    name, sizes = group_name_of(nodegroup), nodegroup.scaling_config
    given = nodegroup.launch_template
    data = ec2.get_launch_template(given["id"]).get_version(given["version"]).data if given else {}
    ec2.create_launch_template(
        name, "", {"ImageId": next(iter(ec2.amis)), "InstanceType": nodegroup.instance_types[0], **data}, {})
    scaling_of(self).create_auto_scaling_group(
        name, [], sizes["desiredSize"], sizes["maxSize"], sizes["minSize"], None,
        {"LaunchTemplateName": name, "Version": "1"}, ",".join(nodegroup.subnets),
        None, None, None, [], [], None, [], [])
    return nodegroup


def describe_nodegroup(self, *arguments, **options):
    nodegroup = describe(self, *arguments, **options)
    group = scaling_of(self).autoscaling_groups[group_name_of(nodegroup)]
    nodegroup.scaling_config["desiredSize"] = group.desired_capacity
    return nodegroup


def update_nodegroup_config(self, cluster_name, nodegroup_name, **options):
    nodegroup = self.describe_nodegroup(cluster_name, nodegroup_name)
    started = update(self, cluster_name, nodegroup_name, **options)
    group, sizes = scaling_of(self).autoscaling_groups[group_name_of(nodegroup)], nodegroup.scaling_config
    group.min_size, group.max_size = sizes["minSize"], sizes["maxSize"]
    scaling_of(self).set_desired_capacity(group.name, sizes["desiredSize"])
    return started


def delete_nodegroup(self, **options):
    nodegroup = delete(self, **options)
    scaling_of(self).delete_auto_scaling_group(group_name_of(nodegroup))
    ec2_backends[self.account_id][self.region_name].delete_launch_template(group_name_of(nodegroup), None)
    return nodegroup


def tags_of(eks, arn):
    found, = [each for cluster in eks.clusters.values() for each in cluster.nodegroups.values() if each.arn == arn]
    return found.tags


def untag_resource(self, arn, _first_key):
    for key in flask.request.args.getlist("tagKeys"):
        tags_of(self, arn).pop(key, None)


def check_signature_as_sent(request):
    if request._service == "eks":
        request._data, request._path = {}, flask.request.environ["RAW_URI"]
    check_signature(request)


def install():
    IAMRequestBase.check_signature = check_signature_as_sent
    EKSBackend.tag_resource = lambda self, arn, tags: tags_of(self, arn).update(tags)
    for each in (create_cluster, create_nodegroup, describe_nodegroup, update_nodegroup_config, delete_nodegroup,
                 untag_resource):
        setattr(EKSBackend, each.__name__, each)
