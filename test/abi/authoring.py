"""Compiles plugins, and reads what `plugin check` says of them."""

import json
import subprocess
from pathlib import Path

from support import ROOT

HERE = Path(__file__).resolve().parent
SDK = ROOT / "plugin-api"


def shell(*command, **options):
    """The output of a command that must succeed."""
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def compile_plugin(source, output, *flags, sdk=SDK):
    compiler = "c++" if source.suffix == ".cpp" else "cc"
    shell(compiler, "-O2", "-shared", "-fPIC", f"-I{sdk}", *flags, "-o", output, source, "-lm")
    return output


def exported_symbols(path):
    return shell("nm", "-D", "--defined-only", "--format=just-symbols", path).split()


def check(host, *arguments, status=0):
    """The findings, by the name of the check."""
    with host.start("plugin", "check", *arguments, "--format", "json") as process:
        output, messages = process.communicate()
    findings = [json.loads(line) for line in output.splitlines()]
    failures = [finding for finding in findings if finding["result"] == "failed"]
    assert process.returncode == status, (failures, messages)
    return {finding["check"]: finding for finding in findings}


def with_result(findings, result):
    return {name for name, finding in findings.items() if finding["result"] == result}
