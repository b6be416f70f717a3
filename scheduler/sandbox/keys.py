"""The keys that one control plane needs."""

import datetime
import ipaddress
from pathlib import Path

from scheduler.sandbox.errors import SandboxError


def write_keys(certificate_file: Path, serving_key_file: Path, signing_key_file: Path) -> None:
    """Write a loopback certificate that is its own authority, and a key to sign tokens with."""
    try:
        from cryptography import x509
        from cryptography.hazmat.primitives import hashes
        from cryptography.hazmat.primitives.asymmetric import ec
        from cryptography.hazmat.primitives.serialization import (
            Encoding,
            NoEncryption,
            PrivateFormat,
        )
    except ImportError as error:
        raise SandboxError.missing_extra("cryptography") from error

    def write_key(path: Path) -> ec.EllipticCurvePrivateKey:
        key = ec.generate_private_key(ec.SECP256R1())
        path.write_bytes(
            key.private_bytes(Encoding.PEM, PrivateFormat.TraditionalOpenSSL, NoEncryption())
        )
        return key

    write_key(signing_key_file)
    key = write_key(serving_key_file)
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "fairlead-sandbox")])
    hosts = [x509.DNSName("localhost"), x509.IPAddress(ipaddress.ip_address("127.0.0.1"))]
    now = datetime.datetime.now(datetime.UTC)
    certificate = (
        x509.CertificateBuilder()
        .subject_name(name)
        .issuer_name(name)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(now - datetime.timedelta(hours=1))
        .not_valid_after(now + datetime.timedelta(days=365))
        .add_extension(x509.SubjectAlternativeName(hosts), critical=False)
        .sign(key, hashes.SHA256())
    )
    certificate_file.write_bytes(certificate.public_bytes(Encoding.PEM))
