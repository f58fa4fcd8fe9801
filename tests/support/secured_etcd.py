"""An etcd that wants a client's certificate, and the password `secret` of the user `ostraca`."""

import json
import subprocess
from contextlib import ExitStack

import trustme

from ostraca.cluster import trial


class SecuredEtcd(ExitStack):
    def __init__(self, folder, members=1):
        super().__init__()
        authority = trustme.CA()
        self.ca, self.pair = folder / "ca.pem", folder / "pair.pem"
        authority.cert_pem.write_to_path(self.ca)
        authority.issue_cert(trial.HOST).private_key_and_cert_chain_pem.write_to_path(self.pair)
        flags = ["--cert-file", self.pair, "--key-file", self.pair, "--trusted-ca-file", self.ca]
        self.members = trial.start_etcd(folder, members, "https", [*flags, "--bcrypt-cost", 4])
        self.endpoints = ",".join(member.address for member in self.members)
        with ExitStack() as stack:
            for member in self.members:
                stack.callback(member.kill)
            for member in self.members:
                member.wait_until_ready()
            self._control("user add root:secret")
            self._control("role add root")
            self._control("user grant-role root root")
            self._control("user add ostraca:secret")
            self._control("role add ostraca")
            self._control("role grant-permission ostraca --prefix readwrite /ostraca/")
            self._control("user grant-role ostraca ostraca")
            self._control("auth enable")
            self.push(stack.pop_all())

    def leader(self):
        reports = json.loads(self._control("endpoint status --write-out=json --user=root:secret"))
        for member, report in zip(self.members, reports, strict=True):
            if report["Status"]["header"]["member_id"] == report["Status"]["leader"]:
                return member
        raise AssertionError("etcd has no leader")

    def _control(self, command):
        endpoints = ",".join(f"https://{member.address}" for member in self.members)
        flags = [f"--endpoints={endpoints}", "--dial-timeout=30s", "--command-timeout=30s"]
        flags += [f"--cacert={self.ca}", f"--cert={self.pair}", f"--key={self.pair}"]
        return subprocess.check_output(["etcdctl", *flags, *command.split()])
