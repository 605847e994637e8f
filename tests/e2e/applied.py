"""pytest-terraform's fixture. It can be declared only once that plugin is configured."""

from pytest_terraform import terraform

terraform(
    "user-root", name="applied", scope="session", replay=False, teardown=terraform.TEARDOWN_OFF
)
