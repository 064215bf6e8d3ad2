"""Stand-ins for GPU hosts: the files that the kernel would publish, written under a folder."""

RENDER_GID, VIDEO_GID = 993, 44

# name: CPU nodes, GPUs, gfx_target_version, SIMDs of each, PCI class
HOSTS = {
    "mi300x": (2, 8, 90402, 1216, "0x120000"),
    "mi355x": (4, 8, 90500, 1024, "0x120000"),
    "mi250x": (1, 2, 90010, 440, "0x038000"),
    "strix-halo": (1, 1, 110501, 80, "0x038000"),
    "cpu": (0, 0, 0, 0, ""),
}


def write(root, path, text=""):
    (root / path).parent.mkdir(parents=True, exist_ok=True)
    (root / path).write_text(text)


def add_pci_device(root, slot, vendor, pci_class):
    write(root, f"sys/bus/pci/devices/0000:{slot:02x}:00.0/vendor", f"{vendor}\n")
    write(root, f"sys/bus/pci/devices/0000:{slot:02x}:00.0/class", f"{pci_class}\n")


def node_properties(number):
    return f"sys/class/kfd/kfd/topology/nodes/{number}/properties"


def stand_in_host(root, name):
    cpus, gpus, target_version, simds, pci_class = HOSTS[name]
    write(root, "proc/meminfo", f"MemTotal:       {128 << 20} kB\nMemFree:        1024 kB\n")
    write(root, "etc/group", f"root:x:0:\nvideo:x:{VIDEO_GID}:ada\nrender:x:{RENDER_GID}:\n")
    for number in range(cpus):
        write(root, node_properties(number), "cpu_cores_count 96\nsimd_count 0\ngfx_target_version 0\n")
    for number in range(gpus):
        minor = 128 + 8 * number  # each Instinct card reserves a render node for each of its partitions
        write(
            root,
            node_properties(cpus + number),
            f"cpu_cores_count 0\nsimd_count {simds}\ngfx_target_version {target_version}\nvendor_id 4098\n"
            f"drm_render_minor {minor}\nunique_id {0xABC0 + number}\n",
        )
        write(root, f"dev/dri/renderD{minor}")
        write(root, "dev/kfd")
        add_pci_device(root, number, "0x1002", pci_class)
    return root
