"""getirq, setirq and getsiblings, on a made-up host: never on this one's interrupts."""

import os
from pathlib import Path

import pytest

INTERRUPTS = """\
           CPU0       CPU1       CPU2       CPU3
  9:          3          0          0          0   IO-APIC   9-fasteoi   acpi
 40:         10        900          0          0   PCI-MSI 524288-edge      eth1-TxRx-0
 41:          0          5          7          0   PCI-MSI 524289-edge      eth1-TxRx-1
 42:          0          0          0          0   PCI-MSI 524290-edge  mlx5_comp2@pci:0000:3b:00.0
 50:          1          0          0          0   PCI-MSI 624288-edge      eth10-TxRx-0
NMI:          0          0          0          0   Non-maskable interrupts
ERR:          0
"""
ROOT = "--root", "host"


def put(name, text):
    path = Path("host", name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text + "\n")


def affinities():
    return {
        int(path.parent.name): path.read_text().strip()
        for path in Path("host").glob("proc/irq/*/smp*")
        if path.is_file()
    }


@pytest.fixture(autouse=True)
def _host(_own_folder):
    """Two packages, each of one core with two threads: 0 with 2, and 1 with 3."""
    put("proc/interrupts", INTERRUPTS)
    for irq in (9, 40, 41, 42, 50):
        put(f"proc/irq/{irq}/smp_affinity_list", "0-3")
    put("sys/class/net/eth1/device/msi_irqs/42", "msix")
    put("sys/class/net/eth1/device/local_cpulist", "1,3")
    put("sys/class/net/lo/mtu", "65536")
    put("sys/devices/system/cpu/online", "0-3")
    put("sys/devices/system/node/online", "0-1")
    for core in range(4):
        mask = "5" if core % 2 == 0 else "a"
        for name in ("core_cpus", "thread_siblings", "package_cpus", "core_siblings"):
            put(f"sys/devices/system/cpu/cpu{core}/topology/{name}", mask)
        put(f"sys/devices/system/cpu/cpu{core}/topology/core_id", "0")
        put(f"sys/devices/system/cpu/cpu{core}/topology/physical_package_id", str(core % 2))
        put(f"sys/devices/system/node/node{core % 2}/cpumap", mask)
        put(f"sys/devices/system/node/node{core % 2}/meminfo", f"Node {core % 2} MemTotal: 1000 kB")


def test_getirq_finds_an_interfaces_interrupts_by_name_and_by_device(tool):
    put("proc/irq/41/smp_affinity_list", "3")
    found = tool("getirq").json("eth1", *ROOT)
    assert [
        (each["irq"], each["cores"], each["numa_nodes"], each["count"], each["busiest_core"])
        for each in found
    ] == [
        (40, [0, 1, 2, 3], [0, 1], 910, 1),
        (41, [3], [1], 12, 2),
        (42, [0, 1, 2, 3], [0, 1], 0, None),
    ]
    assert found[2]["name"] == "mlx5_comp2@pci:0000:3b:00.0"
    assert "nearest to eth1 are 1,3" in tool("getirq")("eth1", *ROOT).stdout
    assert len(tool("getirq").json(*ROOT)) == 5


def test_setirq_deals_them_out_unless_it_is_a_dry_run(tool):
    before = affinities()
    assert [each["to"] for each in tool("setirq").json("eth1", 3, 1, "--dry-run", *ROOT)] == [
        3,
        1,
        3,
    ]
    assert affinities() == before
    assert tool("setirq")("eth1", "local", *ROOT).stderr == ""
    assert affinities() == before | {40: "1", 41: "3", 42: "1"}
    assert "nearest to eth1 are 1,3" in tool("setirq")("eth1", "0-1,2", *ROOT).stderr
    tool("setirq")(9, 2, *ROOT)
    assert affinities() == {9: "2", 40: "0", 41: "1", 42: "2", 50: "0-3"}


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        (("eth1", 1, 4), 1, "there is no core 4: the host has 0-3"),
        (("eth1", "1-"), 2, "'1-' is not a list of cores"),
        (("eht1", 1), 1, "did you mean 'eth1'?"),
        (("lo", 1), 1, "lo has no interrupts"),
        ((77, 1), 1, "there is no interrupt 77"),
    ],
)
def test_setirq_refuses_and_changes_nothing(tool, arguments, code, message):
    before = affinities()
    assert message in tool("setirq").refuses(*arguments, *ROOT, code=code)
    assert affinities() == before


def test_setirq_puts_all_back_if_one_cannot_move(tool):
    os.remove("host/proc/irq/42/smp_affinity_list")
    before = affinities()
    assert "interrupt 42 cannot be moved" in tool("setirq").refuses("eth1", 1, *ROOT)
    assert affinities() == before


def test_getsiblings(tool):
    found = tool("getsiblings").json(*ROOT)
    assert [(each["core"], each["siblings"], each["package"]) for each in found] == [
        (0, [2], 0),
        (1, [3], 1),
        (2, [0], 0),
        (3, [1], 1),
    ]
    assert tool("getsiblings")(3, *ROOT).stdout.splitlines()[1].split()[:2] == ["3", "1"]
