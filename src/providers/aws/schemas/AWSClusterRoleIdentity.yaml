about: An IAM role that clusters may assume.
uses: [aws_parts]
labels: {cluster.x-k8s.io/v1beta1: v1beta2}
fields:
  spec:
    .: The role and who may use it.
    allowedNamespaces: AWSAllowedNamespaces
    roleARN!: string | The role.
    sessionName: string | The name of the session, as CloudTrail shows it.
    externalID: string | The value that the role's trust policy asks for.
    durationSeconds: int32 900..43200 | How long each session lasts.
    inlinePolicy: string | A policy in JSON that narrows the session.
    policyARNs: list of string | Managed policies that narrow the session.
    sourceIdentityRef: AWSIdentityReference | Who assumes it; drover's own credentials when absent.
