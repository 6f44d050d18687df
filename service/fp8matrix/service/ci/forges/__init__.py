"""The forges. To add one, write a module that fits `base.Forge`, and list it here."""

from fp8matrix.service.ci.forges import github, gitlab
from fp8matrix.service.ci.forges.base import Forge

FORGES: dict[str, Forge] = {"github": github, "gitlab": gitlab}
