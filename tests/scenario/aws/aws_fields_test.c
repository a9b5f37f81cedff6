/* Every field of both kinds of pool has an effect, and bad ones are refused by name. */
#include <string.h>

#include "api/kubernetes/kinds.h"
#include "api/publish.h"
#include "eks_fixture.h"
#include "providers/aws/api/kinds.h"
#include "store/call.h"

#define LT "awsLaunchTemplate."
#define DATA "LaunchTemplateData."
#define EBS DATA "BlockDeviceMapping.1.Ebs."
#define SHARES "mixedInstancesPolicy.instancesDistribution."
#define DISTRIBUTION "MixedInstancesPolicy.InstancesDistribution."
#define HOOK "LifecycleHookSpecificationList.member.2."
#define PROCESS "suspendProcesses.processes."

#define GROUP "CreateAutoScalingGroup"
#define TEMPLATE "CreateLaunchTemplate"
#define SUSPEND "SuspendProcesses"

typedef struct {
    const char *field;
    const char *action, *text; /* Some call of that action holds that text. */
} effect;

static const struct scene {
    const char *name, *spec;
    effect effects[36];
} scenes[] = {
    {"/effects/group",
     "minSize: 1, maxSize: 7, capacityRebalance: true, defaultCoolDown: 1m30s, "
     "defaultInstanceWarmup: 11s,"
     " additionalTags: {team: a b}, subnets: [{id: subnet-7c}, {filters: [{name: 'tag:Tier', "
     "values: [app]}]}],"
     " mixedInstancesPolicy: {overrides: [{instanceType: c5.large}, {instanceType: r5.large}],"
     "  instancesDistribution: {onDemandAllocationStrategy: lowest-price, onDemandBaseCapacity: 2,"
     "   onDemandPercentageAboveBaseCapacity: 0, spotAllocationStrategy: capacity-optimized}},"
     " lifecycleHooks: [{name: logs, lifecycleTransition: 'autoscaling:EC2_INSTANCE_LAUNCHING', "
     "heartbeatTimeout: 40s,"
     "  defaultResult: CONTINUE, notificationTargetARN: 'arn:aws:sns:eu-west-1:123456789012:t',"
     "  roleARN: 'arn:aws:iam::123456789012:role/r', notificationMetadata: 'x=y'}]",
     {
         {"minSize", GROUP, "&MinSize=1&"},
         {"maxSize", GROUP, "&MaxSize=7&"},
         {"capacityRebalance", GROUP, "&CapacityRebalance=true&"},
         {"defaultCoolDown", GROUP, "&DefaultCooldown=90&"},
         {"defaultInstanceWarmup", GROUP, "&DefaultInstanceWarmup=11&"},
         {"additionalTags", GROUP, ".Value=a b&"},
         {"subnets.id", GROUP, "subnet-7c"},
         {"subnets.filters.name", "DescribeSubnets", "&Filter.1.Name=tag:Tier&"},
         {"subnets.filters.values", "DescribeSubnets", "&Filter.1.Value.1=app&"},
         {"mixedInstancesPolicy.overrides.instanceType", GROUP,
          ".Overrides.member.2.InstanceType=r5.large&"},
         {SHARES "onDemandAllocationStrategy", GROUP,
          DISTRIBUTION "OnDemandAllocationStrategy=lowest-price&"},
         {SHARES "onDemandBaseCapacity", GROUP, DISTRIBUTION "OnDemandBaseCapacity=2&"},
         {SHARES "onDemandPercentageAboveBaseCapacity", GROUP,
          DISTRIBUTION "OnDemandPercentageAboveBaseCapacity=0&"},
         {SHARES "spotAllocationStrategy", GROUP,
          DISTRIBUTION "SpotAllocationStrategy=capacity-optimized&"},
         {"lifecycleHooks.name", GROUP, HOOK "LifecycleHookName=logs&"},
         {"lifecycleHooks.lifecycleTransition", GROUP,
          HOOK "LifecycleTransition=autoscaling:EC2_INSTANCE_LAUNCHING&"},
         {"lifecycleHooks.heartbeatTimeout", GROUP, HOOK "HeartbeatTimeout=40&"},
         {"lifecycleHooks.defaultResult", GROUP, HOOK "DefaultResult=CONTINUE&"},
         {"lifecycleHooks.notificationTargetARN", GROUP, HOOK "NotificationTargetARN=arn:aws:sns:"},
         {"lifecycleHooks.roleARN", GROUP, HOOK "RoleARN=arn:aws:iam:"},
         {"lifecycleHooks.notificationMetadata", GROUP, HOOK "NotificationMetadata=x=y&"},
     }},
    {"/effects/template",
     "availabilityZones: [eu-west-1a], availabilityZoneSubnetType: public, awsLaunchTemplate: "
     "{name: chosen,"
     " instanceType: m7g.large, iamInstanceProfile: "
     "'arn:aws:iam::123456789012:instance-profile/n', sshKeyName: ops,"
     " imageLookupFormat: 'own-{{ .BaseOS }} {{- .K8sVersion}}', imageLookupOrg: '42', "
     "imageLookupBaseOS: flatcar,"
     " additionalSecurityGroups: [{id: sg-zz}, {filters: [{name: group-name, values: [extra]}]}],"
     " rootVolume: {size: 30, deviceName: /dev/sda1, type: gp3, iops: 4000, throughput: 250, "
     "encrypted: true},"
     " nonRootVolumes: [{size: 9, deviceName: /dev/sdb, type: gp3, iops: 3100, throughput: 130, "
     "encryptionKey: k2},"
     "  {size: 9, deviceName: /dev/sdc, encrypted: true}],"
     " spotMarketOptions: {maxPrice: '0.05'}, enclaveOptions: {enabled: true},"
     " instanceMetadataOptions: {httpEndpoint: disabled, httpTokens: required, "
     "httpPutResponseHopLimit: 3,"
     "  instanceMetadataTags: enabled, httpProtocolIpv6: enabled},"
     " privateDnsName: {hostnameType: resource-name, enableResourceNameDnsARecord: true,"
     "  enableResourceNameDnsAAAARecord: true}}",
     {
         {"availabilityZones", "DescribeSubnets", "&Filter.1.Name=subnet-id&"},
         {"availabilityZoneSubnetType", GROUP, "&VPCZoneIdentifier=subnet-2a&"},
         {LT "name", TEMPLATE, "&LaunchTemplateName=chosen&"},
         {LT "instanceType", TEMPLATE, DATA "InstanceType=m7g.large&"},
         {LT "instanceType", "DescribeImages", "=arm64&"},
         {LT "iamInstanceProfile", TEMPLATE, DATA "IamInstanceProfile.Arn=arn:aws:iam:"},
         {LT "sshKeyName", TEMPLATE, DATA "KeyName=ops&"},
         {LT "imageLookupFormat", "DescribeImages", "=own-flatcar1.33.2&"},
         {LT "imageLookupBaseOS", "DescribeImages", "flatcar"},
         {LT "imageLookupOrg", "DescribeImages", "=owner-id&Filter.1.Value.1=42&"},
         {LT "additionalSecurityGroups.id", TEMPLATE, DATA "SecurityGroupId.3=sg-zz&"},
         {LT "additionalSecurityGroups.filters.name", "DescribeSecurityGroups",
          "&Filter.1.Name=group-name&"},
         {LT "additionalSecurityGroups.filters.values", "DescribeSecurityGroups",
          "&Filter.1.Value.1=extra&"},
         {LT "rootVolume.size", TEMPLATE, EBS "VolumeSize=30&"},
         {LT "rootVolume.type", TEMPLATE, EBS "VolumeType=gp3&"},
         {LT "rootVolume.iops", TEMPLATE, EBS "Iops=4000&"},
         {LT "rootVolume.throughput", TEMPLATE, EBS "Throughput=250&"},
         {LT "rootVolume.encrypted", TEMPLATE, EBS "Encrypted=true&"},
         {LT "nonRootVolumes.size", TEMPLATE, ".2.Ebs.VolumeSize=9&"},
         {LT "nonRootVolumes.deviceName", TEMPLATE, ".2.DeviceName=/dev/sdb&"},
         {LT "nonRootVolumes.type", TEMPLATE, ".2.Ebs.VolumeType=gp3&"},
         {LT "nonRootVolumes.iops", TEMPLATE, ".2.Ebs.Iops=3100&"},
         {LT "nonRootVolumes.throughput", TEMPLATE, ".2.Ebs.Throughput=130&"},
         {LT "nonRootVolumes.encryptionKey", TEMPLATE, ".2.Ebs.KmsKeyId=k2&"},
         {LT "nonRootVolumes.encrypted", TEMPLATE, ".3.Ebs.Encrypted=true&"},
         {LT "spotMarketOptions.maxPrice", TEMPLATE,
          DATA "InstanceMarketOptions.SpotOptions.MaxPrice=0.05&"},
         {LT "enclaveOptions.enabled", TEMPLATE, DATA "EnclaveOptions.Enabled=true&"},
         {LT "instanceMetadataOptions.httpEndpoint", TEMPLATE, ".HttpEndpoint=disabled&"},
         {LT "instanceMetadataOptions.httpTokens", TEMPLATE, ".HttpTokens=required&"},
         {LT "instanceMetadataOptions.httpPutResponseHopLimit", TEMPLATE,
          ".HttpPutResponseHopLimit=3&"},
         {LT "instanceMetadataOptions.instanceMetadataTags", TEMPLATE,
          ".InstanceMetadataTags=enabled&"},
         {LT "instanceMetadataOptions.httpProtocolIpv6", TEMPLATE, ".HttpProtocolIpv6=enabled&"},
         {LT "privateDnsName.hostnameType", TEMPLATE, ".HostnameType=resource-name&"},
         {LT "privateDnsName.enableResourceNameDnsARecord", TEMPLATE,
          ".EnableResourceNameDnsARecord=true&"},
         {LT "privateDnsName.enableResourceNameDnsAAAARecord", TEMPLATE,
          ".EnableResourceNameDnsAAAARecord=true&"},
     }},
    {"/effects/reservation",
     "availabilityZones: [eu-west-1b], ignition: {storageType: UnencryptedUserData}, "
     "awsLaunchTemplate: {"
     " ami: {eksLookupType: AmazonLinux2023}, marketType: CapacityBlock, capacityReservationId: "
     "cr-1,"
     " capacityReservationPreference: CapacityReservationsOnly, rootVolume: {size: 8, "
     "encryptionKey: k1}}",
     {
         {"availabilityZones", GROUP, "&VPCZoneIdentifier=subnet-1b&"},
         {"ignition.storageType", TEMPLATE, DATA "UserData=I2Nsb3VkLWNvbmZp"},
         {LT "ami.eksLookupType", "GetParameter",
          "/1.33/amazon-linux-2023/x86_64/standard/recommended/image_id"},
         {LT "marketType", TEMPLATE, ".MarketType=capacity-block&"},
         {LT "capacityReservationId", TEMPLATE, ".CapacityReservationId=cr-1&"},
         {LT "capacityReservationPreference", TEMPLATE, "Preference=capacity-reservations-only&"},
         {LT "rootVolume.encryptionKey", TEMPLATE, EBS "Encrypted=true&" EBS "KmsKeyId=k1&"},
     }},
    {"/effects/unseen-image",
     "awsLaunchTemplate: {ami: {id: ami-missing}, rootVolume: {size: 8, deviceName: /dev/xvda}}",
     {
         {LT "ami.id", TEMPLATE, DATA "ImageId=ami-missing&"},
         {LT "rootVolume.deviceName", TEMPLATE, ".1.DeviceName=/dev/xvda&"},
     }},
    {"/effects/all-processes",
     "suspendProcesses: {all: true, processes: {addToLoadBalancer: false}}",
     {{"suspendProcesses.all", SUSPEND, ".member.1=AlarmNotification&"}}},
    {"/effects/each-process",
     "suspendProcesses: {processes: {addToLoadBalancer: true, alarmNotification: true, "
     "azRebalance: true,"
     " healthCheck: true, instanceRefresh: true, launch: true, replaceUnhealthy: true, "
     "scheduledActions: true,"
     " terminate: true}}",
     {
         {PROCESS "addToLoadBalancer", SUSPEND, "=AddToLoadBalancer&"},
         {PROCESS "alarmNotification", SUSPEND, "=AlarmNotification&"},
         {PROCESS "azRebalance", SUSPEND, "=AZRebalance&"},
         {PROCESS "healthCheck", SUSPEND, "=HealthCheck&"},
         {PROCESS "instanceRefresh", SUSPEND, "=InstanceRefresh&"},
         {PROCESS "launch", SUSPEND, "=Launch&"},
         {PROCESS "replaceUnhealthy", SUSPEND, "=ReplaceUnhealthy&"},
         {PROCESS "scheduledActions", SUSPEND, "=ScheduledActions&"},
         {PROCESS "terminate", SUSPEND, "=Terminate&"},
     }},
};

#define NODEGROUP "CreateNodegroup"
#define PUT_HOOK "PutLifecycleHook"

/* In these texts, ' stands for a double quote. */
static const struct scene nodegroup_scenes[] = {
    {"/nodegroup/effects/plain",
     "eksNodegroupName: other, subnetIDs: [subnet-7c], roleName: nodes, rolePath: /team/,"
     " amiType: BOTTLEROCKET_ARM_64, amiVersion: 1.47.0-abc, instanceType: m7g.large, "
     "capacityType: spot,"
     " diskSize: 70, remoteAccess: {sshKeyName: ops, sourceSecurityGroups: [sg-zz]},"
     " scaling: {minSize: 0, maxSize: 7}, labels: {a.b/c: d}, updateConfig: {maxUnavailable: 3},"
     " taints: [{key: k, value: v, effect: prefer-no-schedule}], nodeRepairConfig: {enabled: true},"
     " additionalTags: {team: a b}, lifecycleHooks: [{name: logs, heartbeatTimeout: 40s,"
     "  lifecycleTransition: 'autoscaling:EC2_INSTANCE_LAUNCHING', defaultResult: CONTINUE,"
     "  notificationTargetARN: 'arn:aws:sns:t', roleARN: 'arn:aws:iam:r', notificationMetadata: "
     "m}]",
     {
         {"eksNodegroupName", NODEGROUP, "'nodegroupName':'other'"},
         {"subnetIDs", NODEGROUP, "'subnets':['subnet-7c']"},
         {"roleName", NODEGROUP, "/nodes'"},
         {"rolePath", NODEGROUP, "'nodeRole':'arn:aws:iam::123456789012:role/team/"},
         {"amiType", NODEGROUP, "'amiType':'BOTTLEROCKET_ARM_64'"},
         {"amiVersion", NODEGROUP, "'releaseVersion':'1.47.0-abc'"},
         {"instanceType", NODEGROUP, "'instanceTypes':['m7g.large']"},
         {"capacityType", NODEGROUP, "'capacityType':'SPOT'"},
         {"diskSize", NODEGROUP, "'diskSize':70"},
         {"remoteAccess.sshKeyName", NODEGROUP, "'ec2SshKey':'ops'"},
         {"remoteAccess.sourceSecurityGroups", NODEGROUP, "'sourceSecurityGroups':['sg-zz','sg-0"},
         {"scaling.minSize", NODEGROUP, "'minSize':0"},
         {"scaling.maxSize", NODEGROUP, "'maxSize':7"},
         {"labels", NODEGROUP, "'labels':{'a.b/c':'d'}"},
         {"taints.key", NODEGROUP, "'key':'k'"},
         {"taints.value", NODEGROUP, "'value':'v'"},
         {"taints.effect", NODEGROUP, "'effect':'PREFER_NO_SCHEDULE'"},
         {"updateConfig.maxUnavailable", NODEGROUP, "'updateConfig':{'maxUnavailable':3}"},
         {"nodeRepairConfig.enabled", NODEGROUP, "'nodeRepairConfig':{'enabled':true}"},
         {"additionalTags", NODEGROUP, "'team':'a b'"},
         {"additionalTags", "CreateOrUpdateTags", ".PropagateAtLaunch=true&"},
         {"lifecycleHooks.name", PUT_HOOK, "&LifecycleHookName=logs&"},
         {"lifecycleHooks.lifecycleTransition", PUT_HOOK, "=autoscaling:EC2_INSTANCE_LAUNCHING&"},
         {"lifecycleHooks.heartbeatTimeout", PUT_HOOK, "&HeartbeatTimeout=40&"},
         {"lifecycleHooks.defaultResult", PUT_HOOK, "&DefaultResult=CONTINUE&"},
         {"lifecycleHooks.notificationTargetARN", PUT_HOOK,
          "&NotificationTargetARN=arn:aws:sns:t&"},
         {"lifecycleHooks.roleARN", PUT_HOOK, "&RoleARN=arn:aws:iam:r&"},
         {"lifecycleHooks.notificationMetadata", PUT_HOOK, "&NotificationMetadata=m&"},
     }},
    {"/nodegroup/effects/defaults",
     "eksNodegroupName: null, instanceType: g5.xlarge, remoteAccess: {}",
     {
         {"eksNodegroupName", NODEGROUP, "'nodegroupName':'default_web'"},
         {"subnetIDs", NODEGROUP, "'subnets':['subnet-1a','subnet-1b']"},
         {"roleName", NODEGROUP, ":role/eks-nodegroup.cluster-api-provider-aws.sigs.k8s.io'"},
         {"amiType", NODEGROUP, "'amiType':'AL2023_x86_64_NVIDIA'"},
         {"remoteAccess.sshKeyName", NODEGROUP, "'shop-key','sourceSecurityGroups':['sg-0"},
     }},
    {"/nodegroup/effects/public",
     "availabilityZones: [eu-west-1a], availabilityZoneSubnetType: public,"
     " remoteAccess: {public: true}, updateConfig: {maxUnavailablePercentage: 25}",
     {
         {"availabilityZones", "DescribeSubnets", "&Filter.1.Name=subnet-id&"},
         {"availabilityZoneSubnetType", NODEGROUP, "'subnets':['subnet-2a']"},
         {"remoteAccess.public", NODEGROUP, "'remoteAccess':{'ec2SshKey':'shop-key'}"},
         {"updateConfig.maxUnavailablePercentage", NODEGROUP, "{'maxUnavailablePercentage':25}"},
     }},
    {"/nodegroup/effects/template",
     "awsLaunchTemplate: {name: chosen, instanceType: m7g.large, sshKeyName: ops,"
     " additionalSecurityGroups: [{id: sg-zz}, {filters: [{name: group-name, values: [extra]}]}],"
     " rootVolume: {size: 30, type: gp3, iops: 4000, throughput: 250, encrypted: true},"
     " nonRootVolumes: [{size: 9, deviceName: /dev/sdb, type: gp3, iops: 3100, throughput: 130,"
     "  encryptionKey: k2}, {size: 9, deviceName: /dev/sdc, encrypted: true}], enclaveOptions: "
     "{enabled: true},"
     " instanceMetadataOptions: {httpEndpoint: disabled, httpTokens: required,"
     "  httpPutResponseHopLimit: 3, httpProtocolIpv6: enabled},"
     " privateDnsName: {hostnameType: resource-name, enableResourceNameDnsARecord: true,"
     "  enableResourceNameDnsAAAARecord: true}}",
     {
         {LT "name", TEMPLATE, "&LaunchTemplateName=chosen&"},
         {LT "instanceType", TEMPLATE, DATA "InstanceType=m7g.large&"},
         {LT "instanceType", NODEGROUP, "'amiType':'AL2023_ARM_64_STANDARD'"},
         {LT "sshKeyName", TEMPLATE, DATA "KeyName=ops&"},
         {LT "additionalSecurityGroups.id", TEMPLATE, DATA "SecurityGroupId.3=sg-zz&"},
         {LT "additionalSecurityGroups.filters.name", "DescribeSecurityGroups", "=group-name&"},
         {LT "additionalSecurityGroups.filters.values", "DescribeSecurityGroups", "=extra&"},
         {LT "rootVolume.deviceName", TEMPLATE, ".1.DeviceName=/dev/xvda&"},
         {LT "rootVolume.size", TEMPLATE, EBS "VolumeSize=30&"},
         {LT "rootVolume.type", TEMPLATE, EBS "VolumeType=gp3&"},
         {LT "rootVolume.iops", TEMPLATE, EBS "Iops=4000&"},
         {LT "rootVolume.throughput", TEMPLATE, EBS "Throughput=250&"},
         {LT "rootVolume.encrypted", TEMPLATE, EBS "Encrypted=true&"},
         {LT "nonRootVolumes.size", TEMPLATE, ".2.Ebs.VolumeSize=9&"},
         {LT "nonRootVolumes.deviceName", TEMPLATE, ".2.DeviceName=/dev/sdb&"},
         {LT "nonRootVolumes.type", TEMPLATE, ".2.Ebs.VolumeType=gp3&"},
         {LT "nonRootVolumes.iops", TEMPLATE, ".2.Ebs.Iops=3100&"},
         {LT "nonRootVolumes.throughput", TEMPLATE, ".2.Ebs.Throughput=130&"},
         {LT "nonRootVolumes.encryptionKey", TEMPLATE, ".2.Ebs.KmsKeyId=k2&"},
         {LT "nonRootVolumes.encrypted", TEMPLATE, ".3.Ebs.Encrypted=true&"},
         {LT "enclaveOptions.enabled", TEMPLATE, DATA "EnclaveOptions.Enabled=true&"},
         {LT "instanceMetadataOptions.httpEndpoint", TEMPLATE, ".HttpEndpoint=disabled&"},
         {LT "instanceMetadataOptions.httpTokens", TEMPLATE, ".HttpTokens=required&"},
         {LT "instanceMetadataOptions.httpPutResponseHopLimit", TEMPLATE, "HopLimit=3&"},
         {LT "instanceMetadataOptions.httpProtocolIpv6", TEMPLATE, ".HttpProtocolIpv6=enabled&"},
         {LT "privateDnsName.hostnameType", TEMPLATE, ".HostnameType=resource-name&"},
         {LT "privateDnsName.enableResourceNameDnsARecord", TEMPLATE, "DnsARecord=true&"},
         {LT "privateDnsName.enableResourceNameDnsAAAARecord", TEMPLATE, "DnsAAAARecord=true&"},
     }},
    {"/nodegroup/effects/reservation",
     "awsLaunchTemplate: {ami: {eksLookupType: AmazonLinux2023}, marketType: CapacityBlock,"
     " capacityReservationId: cr-1, capacityReservationPreference: CapacityReservationsOnly,"
     " rootVolume: {size: 8, encryptionKey: k1}}",
     {
         {LT "ami.eksLookupType", "GetParameter", "/1.33/amazon-linux-2023/x86_64/standard/"},
         {LT "ami.eksLookupType", TEMPLATE, DATA "UserData="},
         {LT "marketType", NODEGROUP, "'capacityType':'CAPACITY_BLOCK'"},
         {LT "capacityReservationId", TEMPLATE, ".CapacityReservationId=cr-1&"},
         {LT "capacityReservationPreference", TEMPLATE, "Preference=capacity-reservations-only&"},
         {LT "rootVolume.encryptionKey", TEMPLATE, EBS "KmsKeyId=k1&"},
     }},
    {"/nodegroup/effects/look-up",
     "awsLaunchTemplate: {imageLookupFormat: 'own-{{.BaseOS}}', imageLookupOrg: '42', "
     "imageLookupBaseOS: flatcar}",
     {
         {LT "imageLookupFormat", "DescribeImages", "=own-"},
         {LT "imageLookupBaseOS", "DescribeImages", "-flatcar&"},
         {LT "imageLookupOrg", "DescribeImages", "=owner-id&Filter.1.Value.1=42&"},
     }},
    {"/nodegroup/effects/image",
     "awsLaunchTemplate: {ami: {id: ami-07, eksLookupType: AmazonLinux2023}}",
     {{LT "ami.id", TEMPLATE, DATA "ImageId=ami-07&"}}},
};

static bool has_effect(aws_fixture *self, const effect *wanted)
{
    const char *text = g_strdelimit(arena_copy(self->memory, wanted->text), "'", '"');
    tree_each(call, self->calls) {
        if (tree_is(call, "action", wanted->action) &&
            strstr(tree_string(call, "text"), text) != NULL)
            return true;
    }
    return false;
}

static void assert_effects(aws_fixture *self, const struct scene *scene)
{
    fixture_run_for(self->fixture, MINUTES(2));
    for (const effect *each = scene->effects; each->field != NULL; each++) {
        if (!has_effect(self, each))
            g_test_fail_printf("%s: no %s with %s", each->field, each->action, each->text);
    }
}

static void fields_reach_aws(const void *row)
{
    g_autoptr(aws_fixture) self = aws_fixture_new(1);
    aws_add_pool(self, "web", 1, ((const struct scene *)row)->spec);
    assert_effects(self, row);
}

static void fields_reach_eks(const void *row)
{
    const struct scene *scene = row;
    g_autoptr(aws_fixture) self = eks_fixture_new(1);
    eks_add_pool(self, 1, scene->spec);
    if (strstr(scene->spec, "imageLookupFormat") != NULL)
        fixture_patch(self->fixture, "mp/web",
                      "spec: {template: {spec: {bootstrap: {dataSecretName: join}}}}");
    assert_effects(self, scene);
}

/* The instances that a rollout of four has launched and ended after three minutes, which is less
 * than the usual warm-up. */
static const struct preference {
    const char *field, *spec;
    int launched, ended;
} preferences[] = {
    {"refreshPreferences.strategy", "strategy: Rolling", 1, 0},
    {"refreshPreferences.disable", "disable: true", 0, 0},
    {"refreshPreferences.instanceWarmup", "instanceWarmup: 90", 2, 1},
    {"refreshPreferences.minHealthyPercentage",
     "minHealthyPercentage: 50, maxHealthyPercentage: 100", 2, 2},
    {"refreshPreferences.maxHealthyPercentage",
     "minHealthyPercentage: 100, maxHealthyPercentage: 175", 3, 0},
};

static void preferences_pace_a_rollout(const void *row)
{
    const struct preference *c = row;
    g_autoptr(aws_fixture) self = aws_fixture_with_pool(4, "");
    fixture_patch(self->fixture, AWS_POOL,
                  "spec: {refreshPreferences: {%s}, awsLaunchTemplate: {instanceType: c5.large}}",
                  c->spec);
    fixture_run_for(self->fixture, MINUTES(3));
    g_assert_cmpint(self->launched - 4, ==, c->launched);
    g_assert_cmpint(self->ended, ==, c->ended);
}

#define MANAGED "AWSManagedMachinePool"

static const struct refusal {
    const char *field, *kind, *spec;
} refusals[] = {
    {"ignition.proxy", "AWSMachinePool",
     "ignition: {storageType: UnencryptedUserData, proxy: {httpProxy: p}}"},
    {"ignition.tls", "AWSMachinePool",
     "ignition: {storageType: UnencryptedUserData, tls: {certificateAuthorities: [c]}}"},
    {"ignition.version", "AWSMachinePool",
     "ignition: {storageType: UnencryptedUserData, version: '9'}"},
    {"ignition.storageType", "AWSMachinePool", "ignition: {version: '3.4'}"},
    {"minSize", "AWSMachinePool", "minSize: 5, maxSize: 2"},
    {"defaultCoolDown", "AWSMachinePool", "defaultCoolDown: -5s"},
    {"subnets[0]", "AWSMachinePool", "subnets: [{id: a, filters: [{name: n, values: [v]}]}]"},
    {"additionalTags", "AWSMachinePool", "additionalTags: {'aws:x': v}"},
    {"refreshPreferences.strategy", "AWSMachinePool", "refreshPreferences: {strategy: Fast}"},
    {"refreshPreferences.maxHealthyPercentage", "AWSMachinePool",
     "refreshPreferences: {maxHealthyPercentage: 110}"},
    {"lifecycleHooks[0]", "AWSMachinePool",
     "lifecycleHooks: [{name: drover-drain, lifecycleTransition: "
     "'autoscaling:EC2_INSTANCE_LAUNCHING'}]"},
    {"elasticIpPool", "AWSMachine", "elasticIpPool: {publicIpv4Pool: p}"},
    {"dynamicHostAllocation", "AWSMachine", "dynamicHostAllocation: {}"},
    {"imageLookupFormat", "AWSMachine", "imageLookupFormat: '{{.Arch}}'"},
    {"rootVolume.iops", "AWSMachine", "rootVolume: {size: 8, type: io2}"},
    {"rootVolume.throughput", "AWSMachine", "rootVolume: {size: 8, throughput: 200}"},
    {"nonRootVolumes[0].deviceName", "AWSMachine", "nonRootVolumes: [{size: 8}]"},
    {"capacityReservationId", "AWSMachine", "spotMarketOptions: {}, capacityReservationId: cr-1"},
    {"marketType", "AWSMachine", "spotMarketOptions: {}, marketType: OnDemand"},
    {"subnet", "AWSMachine", "networkInterfaces: [eni-1], subnet: {id: subnet-1}"},
    {"roleAdditionalPolicies", MANAGED, "roleAdditionalPolicies: [p]"},
    {"rolePermissionsBoundary", MANAGED, "rolePermissionsBoundary: p"},
    {LT "iamInstanceProfile", MANAGED, "awsLaunchTemplate: {iamInstanceProfile: p}"},
    {LT "spotMarketOptions", MANAGED, "awsLaunchTemplate: {spotMarketOptions: {}}"},
    {LT "instanceMetadataOptions.instanceMetadataTags", MANAGED,
     "awsLaunchTemplate: {instanceMetadataOptions: {instanceMetadataTags: enabled}}"},
    {"instanceType", MANAGED, "instanceType: m5.large, awsLaunchTemplate: {}"},
    {"diskSize", MANAGED, "diskSize: 30, awsLaunchTemplate: {}"},
    {"amiVersion", MANAGED, "amiVersion: 1.33.0-1, awsLaunchTemplate: {ami: {id: ami-1}}"},
    {"amiType", MANAGED, "amiType: CUSTOM"},
    {"eksNodegroupName", MANAGED, "eksNodegroupName: a/../b"},
    {"roleName", MANAGED, "roleName: 'arn:aws:iam::123456789012:role/r'"},
    {"remoteAccess.sourceSecurityGroups", MANAGED,
     "remoteAccess: {public: true, sourceSecurityGroups: [s]}"},
    {"scaling.minSize", MANAGED, "scaling: {minSize: 3, maxSize: 2}"},
    {"updateConfig", MANAGED, "updateConfig: {maxUnavailable: 1, maxUnavailablePercentage: 1}"},
    {"labels.a", MANAGED, "labels: {a: ''}"},
    {"taints[1]", MANAGED,
     "taints: [{key: k, value: a, effect: no-execute}, {key: k, value: b, effect: no-execute}]"},
};

static void bad_fields_are_refused_by_name(void)
{
    g_autoptr(aws_fixture) self = aws_fixture_new(1);
    for (size_t i = 0; i < G_N_ELEMENTS(refusals); i++) {
        const struct refusal *c = &refusals[i];
        const char *base = g_str_equal(c->kind, "AWSMachine")
                               ? "instanceType: m5.large"
                               : "awsLaunchTemplate: {instanceType: m5.large}";
        if (g_str_equal(c->kind, MANAGED))
            base = "capacityType: spot";
        const char *message = fixture_refusal(
            self->fixture,
            arena_printf(self->memory,
                         "{" AWS_VERSION ", kind: %s, metadata: {name: bad}, spec: {%s, %s}}",
                         c->kind, base, c->spec));
        if (message == NULL ||
            strstr(message, arena_printf(self->memory, "spec.%s", c->field)) == NULL)
            g_test_fail_printf("%s: %s", c->field, message != NULL ? message : "accepted");
    }
}

/* Paths leave indexes out. */
static void add_leaves(json_t *leaves, const char *path, const json_t *schema)
{
    if (tree_get(schema, "items") != NULL)
        schema = tree_get(schema, "items");
    if (tree_get(schema, "properties") == NULL)
        json_object_set_new(leaves, path, json_true());
    tree_each_member(name, inner, tree_get(schema, "properties")) {
        g_autofree char *longer = g_strconcat(path, *path != '\0' ? "." : "", name, NULL);
        add_leaves(leaves, longer, inner);
    }
}

/* Of drover's schema, and of the specified one if it is at hand. */
static json_t *leaves_of(const char *part)
{
    json_t *leaves = json_object();
    json_auto_t *own = schema_json(&aws_machine_pool_kind, "v1beta2");
    g_autofree char *path =
        g_test_build_filename(G_TEST_DIST, "..", "shared", "spec", "awsmachinepool.json", NULL);
    json_auto_t *specified = json_load_file(path, 0, NULL);
    add_leaves(leaves, "", tree_get(tree_get(own, "properties"), part));
    if (specified != NULL)
        add_leaves(leaves, "", tree_get(tree_get(specified, "properties"), part));
    g_assert_cmpuint(json_object_size(leaves), >, 10);
    return leaves;
}

static void every_spec_field_is_covered(void)
{
    static const char *const elsewhere[] = {
        "providerID",                      /* every_output_is_written */
        "providerIDList",                  /* every_output_is_written */
        "awsLaunchTemplate.versionNumber", /* It does nothing, as validate says. */
        "ignition.version",                /* It describes the data, which is passed on as it is. */
        NULL,
    };
    json_auto_t *leaves = leaves_of("spec");
    for (size_t i = 0; i < G_N_ELEMENTS(scenes); i++) {
        for (const effect *each = scenes[i].effects; each->field != NULL; each++)
            json_object_del(leaves, each->field);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(preferences); i++)
        json_object_del(leaves, preferences[i].field);
    tree_each_member(field, unused, leaves) {
        bool is_refused =
            g_str_has_prefix(field, "ignition.proxy.") || g_str_has_prefix(field, "ignition.tls.");
        if (!is_refused && !g_strv_contains(elsewhere, field))
            g_test_fail_printf("spec.%s has no asserted effect", field);
    }
}

static json_t *nodegroup_leaves(const char *part)
{
    json_t *leaves = json_object();
    json_auto_t *schema = schema_json(&aws_managed_pool_kind, "v1beta2");
    add_leaves(leaves, "", tree_get(tree_get(schema, "properties"), part));
    g_assert_cmpuint(json_object_size(leaves), >, 10);
    return leaves;
}

static void every_nodegroup_field_is_covered(void)
{
    json_auto_t *leaves = nodegroup_leaves("spec");
    json_object_del(leaves, "providerIDList");   /* every_nodegroup_output_is_written */
    json_object_del(leaves, LT "versionNumber"); /* a_borrowed_template_is_never_written */
    for (size_t i = 0; i < G_N_ELEMENTS(nodegroup_scenes); i++) {
        for (const effect *each = nodegroup_scenes[i].effects; each->field != NULL; each++)
            json_object_del(leaves, each->field);
    }
    static const char *const refused[] = {"roleAdditionalPolicies",
                                          "rolePermissionsBoundary",
                                          LT "iamInstanceProfile",
                                          LT "spotMarketOptions.maxPrice",
                                          LT "instanceMetadataOptions.instanceMetadataTags",
                                          NULL};
    tree_each_member(field, unused, leaves) {
        if (!g_strv_contains(refused, field))
            g_test_fail_printf("spec.%s has no asserted effect", field);
    }
}

static void a_nodegroups_fixed_fields_cannot_change(void)
{
    static const char *const edits[] = {"eksNodegroupName: other",
                                        "subnetIDs: [subnet-1a]",
                                        "roleName: r",
                                        "diskSize: 30",
                                        "amiType: AL2_ARM_64",
                                        "capacityType: spot",
                                        "instanceType: m5.large",
                                        "awsLaunchTemplate: {}",
                                        "remoteAccess: {public: true}"};
    g_autoptr(aws_fixture) self = eks_fixture_with_pool(1, "");
    for (size_t i = 0; i < G_N_ELEMENTS(edits); i++) {
        const char *message = fixture_refusal(
            self->fixture, arena_printf(self->memory,
                                        "{" AWS_VERSION ", kind: " MANAGED
                                        ", metadata: {name: web}, spec: {%s%s}}",
                                        i > 0 ? "eksNodegroupName: web, " : "", edits[i]));
        const char *field =
            arena_printf(self->memory, "spec.%.*s", (int)strcspn(edits[i], ":"), edits[i]);
        if (message == NULL || strstr(message, field) == NULL)
            g_test_fail_printf("%s: %s", edits[i], message != NULL ? message : "accepted");
    }
}

static void strike_written(json_t *leaves, const char *path, const json_t *value)
{
    json_object_del(leaves, path);
    tree_each(item, value)
        strike_written(leaves, path, item);
    tree_each_member(name, inner, value) {
        g_autofree char *longer = g_strconcat(path, *path != '\0' ? "." : "", name, NULL);
        strike_written(leaves, longer, inner);
    }
}

static void note_status(fixture *f, void *leaves)
{
    strike_written(leaves, "", tree_get(fixture_get(f, AWS_POOL), "status"));
}

static void every_output_is_written(void)
{
    json_auto_t *unwritten = leaves_of("status");
    g_autoptr(aws_fixture) self = aws_fixture_new(1);
    fixture_on_change(self->fixture, note_status, unwritten);
    aws_add_pool(self, "web", 1, "awsLaunchTemplate: {rootVolume: {size: 8, deviceName: wrong}}");
    aws_await_reason(self, AWS_POOL, "InvalidConfiguration");
    fixture_patch(self->fixture, AWS_POOL, "spec: {awsLaunchTemplate: {rootVolume: null}}");
    aws_settle(self);

    const json_t *pool = fixture_get(self->fixture, AWS_POOL);
    g_assert_cmpstr(tree_string(pool, "spec.providerID"), ==,
                    tree_string(aws_resource(self, "group", "web"), "AutoScalingGroupARN"));
    g_assert_true(tree_contains(
        tree_get(pool, "spec.providerIDList"),
        tree_string(json_array_get(fixture_list(self->fixture, "nodes"), 0), "spec.providerID")));
    fixture_delete(self->fixture, "mp/web");
    aws_settle(self);
    tree_each_member(field, unused, unwritten)
        g_test_fail_printf("status.%s was never written", field);
}

static void note_nodegroup_status(fixture *f, void *leaves)
{
    strike_written(leaves, "", tree_get(fixture_get(f, EKS_POOL), "status"));
}

static void every_nodegroup_output_is_written(void)
{
    json_auto_t *unwritten = nodegroup_leaves("status");
    g_autoptr(aws_fixture) self = eks_fixture_new(1);
    fixture_on_change(self->fixture, note_nodegroup_status, unwritten);
    eks_add_pool(self, 1, "awsLaunchTemplate: {name: absent, versionNumber: 3}");
    aws_await_reason(self, EKS_POOL, "InvalidConfiguration");
    fixture_patch(self->fixture, EKS_POOL, "spec: {awsLaunchTemplate: {versionNumber: null}}");
    aws_settle(self);
    g_assert_true(tree_contains(
        tree_get(fixture_get(self->fixture, EKS_POOL), "spec.providerIDList"),
        tree_string(json_array_get(fixture_list(self->fixture, "nodes"), 0), "spec.providerID")));
    tree_each_member(field, unused, unwritten)
        g_test_fail_printf("status.%s was never written", field);
}

static const struct identity_case {
    const char *name, *allowed, *source;
    const char *refusal; /* NULL if the pool comes up. */
} identities[] = {
    {"/identity/everybody", "{}", "AWSClusterStaticIdentity, name: keys"},
    {"/identity/listed", "{list: [default]}", "AWSClusterStaticIdentity, name: keys"},
    {"/identity/selected", "{selector: {matchLabels: {team: shop}}}",
     "AWSClusterStaticIdentity, name: keys"},
    {"/identity/nobody", "null", "AWSClusterStaticIdentity, name: keys", "IdentityRefused"},
    {"/identity/emptied-list", "{list: []}", "AWSClusterStaticIdentity, name: keys",
     "IdentityRefused"},
    {"/identity/not-selected", "{selector: {matchLabels: {team: bank}}}",
     "AWSClusterStaticIdentity, name: keys", "IdentityRefused"},
    {"/identity/circle", "{}", "AWSClusterRoleIdentity, name: inner", "IdentityRefused"},
    {"/identity/absent", "{}", "AWSClusterStaticIdentity, name: other", "IdentityNotFound"},
};

static void each_link_of_an_identity_is_checked(const void *row)
{
    const struct identity_case *c = row;
    g_autoptr(aws_fixture) self = aws_fixture_new(1);
    json_auto_t *namespace =
        json_pack("{ss ss s{ss s{ss}}}", "apiVersion", "v1", "kind", "Namespace", "metadata",
                  "name", "default", "labels", "team", "shop");
    json_decref(store_call(
        fixture_simulation(self->fixture)->events, fixture_simulation(self->fixture)->objects,
        &(store_request){STORE_CREATE, &namespace_kind, "", "default", namespace}, NULL));
    fixture_apply(
        self->fixture,
        "{apiVersion: v1, kind: Secret, metadata: {name: keys, namespace: drover-system},"
        " stringData: {AccessKeyID: \"STATIC\\n\", SecretAccessKey: s}}\n---\n"
        "{" AWS_VERSION ", kind: AWSClusterStaticIdentity, metadata: {name: keys},"
        " spec: {secretRef: keys, allowedNamespaces: %s}}\n---\n"
        "{" AWS_VERSION
        ", kind: AWSClusterRoleIdentity, metadata: {name: inner}, spec: {allowedNamespaces: {},"
        " roleARN: 'arn:aws:iam::123456789012:role/inner', externalID: outside, durationSeconds: "
        "900,"
        " policyARNs: ['arn:aws:iam::aws:policy/Narrow'], sourceIdentityRef: {kind: %s}}}",
        c->allowed, c->source);
    fixture_run_for(self->fixture, SECONDS(1));
    json_array_clear(self->calls); /* The Cluster has asked for its account with other keys. */
    fixture_patch(self->fixture, "awsc/shop",
                  "spec: {identityRef: {kind: AWSClusterRoleIdentity, name: inner}}");
    aws_add_pool(self, "web", 1, "");
    fixture_run_for(self->fixture, MINUTES(2));
    g_assert_cmpstr(fixture_waiting_reason(self->fixture, AWS_POOL), ==, c->refusal);
    if (c->refusal != NULL) {
        g_assert_cmpuint(aws_count_calls(self, NULL), ==, 0);
        return;
    }
    g_assert_cmpstr(tree_string(aws_last_call(self, "AssumeRole"), "signer"), ==, "STATIC");
    g_assert_true(
        aws_was_sent(self, "AssumeRole", "PolicyArns.member.1.arn=arn:aws:iam::aws:policy/Narrow"));
    g_assert_true(aws_was_sent(self, "AssumeRole", "ExternalId=outside"));
    g_assert_cmpstr(tree_string(aws_last_call(self, GROUP), "signer"), ==, "ASIAinner");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(scenes); i++)
        g_test_add_data_func(scenes[i].name, &scenes[i], fields_reach_aws);
    ADD_TEST(bad_fields_are_refused_by_name);
    ADD_TEST(every_spec_field_is_covered);
    for (size_t i = 0; i < G_N_ELEMENTS(preferences); i++) {
        g_autofree char *path = g_strconcat("/effects/", preferences[i].field, NULL);
        g_test_add_data_func(path, &preferences[i], preferences_pace_a_rollout);
    }
    ADD_TEST(every_output_is_written);
    for (size_t i = 0; i < G_N_ELEMENTS(nodegroup_scenes); i++)
        g_test_add_data_func(nodegroup_scenes[i].name, &nodegroup_scenes[i], fields_reach_eks);
    ADD_TEST(every_nodegroup_field_is_covered);
    ADD_TEST(every_nodegroup_output_is_written);
    ADD_TEST(a_nodegroups_fixed_fields_cannot_change);
    for (size_t i = 0; i < G_N_ELEMENTS(identities); i++)
        g_test_add_data_func(identities[i].name, &identities[i],
                             each_link_of_an_identity_is_checked);
    return g_test_run();
}
