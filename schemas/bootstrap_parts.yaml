# What the bootstrap kinds share. src/api/bootstrap/cloud_config.h makes cloud-config of it.
types:
  Text: string 1..256@v1beta1+ | A short text.
  LongText: string 1..512@v1beta1+ | A path, an address or a similar text.
  Commands: list ..1000@v1beta1 1..1000@v1beta2+ atomic@v1beta2+ of string 1..10240@v1beta1+ | Shell commands.

  FromSecret:
    .: Takes the value from a Secret in the same namespace. An edit to the Secret reaches only new machines.
    secret!:
      .: Which value.
      name!: string 1..253@v1beta1+ | The Secret's name.
      key!: Text | The key in it.

  Files:
    .: list ..200@v1beta1 1..200@v1beta2+ atomic@v1beta2+ of object | Files to write before the commands run.
    path!: LongText | Where the file goes. No two files may have the same path.
    owner: Text | Its user and group, as in root:root.
    permissions: string 1..16@v1beta1+ | Its mode in octal, as a quoted string such as "0640".
    encoding: enum=base64,gzip,gzip+base64 | How the content is encoded, if it is.
    append@v1beta1+: bool | Whether to add to a file that exists.
    content: string 1..10240@v1beta1+ | What it holds. Set this or contentFrom.
    contentFrom: FromSecret
    contentFormat@v1beta1+: enum=Raw,Template | drover supports only Raw, the default.

  Users:
    .: list ..100@v1beta1 1..100@v1beta2+ atomic@v1beta2+ of object | Accounts to make. With any, the image's default user is not made.
    name!: Text | The login name.
    gecos: Text | The full name.
    groups: Text | Further groups, separated by commas.
    primaryGroup: Text | The main group.
    homeDir: Text | The home folder.
    shell: Text | The login shell.
    inactive: bool | Passed to cloud-init as inactive.
    passwd: Text | The hash of a password. Set this or passwdFrom.
    passwdFrom@v1beta1+: FromSecret
    lockPassword: bool | Whether logging in with a password is off, as it is by default.
    sudo: Text | A rule for sudoers, without the user's name.
    sshAuthorizedKeys: list ..100@v1beta1+ atomic@v1beta2+ of string ..2048@v1beta1+ | Public keys that may log in.

  NTP:
    .: Time synchronisation.
    enabled: bool | Whether to set it up.
    servers: list ..100@v1beta1+ atomic@v1beta2+ of LongText | The servers to ask.

  DiskSetup:
    .: Partitions and file systems to make.
    partitions:
      .: list ..100@v1beta1+ atomic@v1beta2+ of object | The disks to partition.
      device!: Text | The disk.
      layout!@v1beta1-: bool | Whether to make one partition that fills the disk.
      layout@v1beta2+: bool | Whether to make one partition that fills the disk. Set this or diskLayout.
      diskLayout@v1beta1+:
        .: list 1..100 atomic@v1beta2+ of object | The partitions, in order.
        percentage!: int32 1..100 | Its share of the disk.
        partitionType: >-
          string pattern=^(Linux|LinuxSwap|LinuxRAID|LVM|Fat32|NTFS|LinuxExtended|[0-9A-Fa-f]{8}(-[0-9A-Fa-f]{4}){3}-[0-9A-Fa-f]{12})$
          | Linux, LinuxSwap, LinuxRAID, LVM, Fat32, NTFS, LinuxExtended, or the GUID of a GPT type.
      overwrite: bool | Whether to replace a partition table that exists.
      tableType: string enum=mbr,gpt@v1beta1+ | The kind of partition table; mbr by default.
    filesystems:
      .: list ..100@v1beta1+ atomic@v1beta2+ of object | The file systems to make.
      device!: Text | The disk or partition.
      filesystem!: string 1..128@v1beta1+ | Its type, such as ext4.
      label: LongText | Its label.
      partition: string 1..128@v1beta1+ | Which partition of the device, as a number, or auto, any or none.
      overwrite: bool | Whether to replace a file system that exists.
      replaceFS: string 1..128@v1beta1+ | A type of file system that may be replaced, such as ntfs on Azure's temporary disk.
      extraOpts: list ..100@v1beta1+ atomic@v1beta2+ of Text | Further arguments for mkfs.

  Mounts: list ..100@v1beta1 1..100@v1beta2+ atomic@v1beta2+ of list of LongText | Lines for fstab, each as the list of its columns.
