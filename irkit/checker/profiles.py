"""From what a user names to a profile and one of its releases."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from irkit.checker.device import DeviceProfile, LayerLimit, Release, Releases, release_title
from irkit.checker.profile_format import read_profile
from irkit.errors import InputError, unknown_name
from irkit.ir.model import FIRST_MODERN_VERSION, Model
from irkit.ir.provenance import maker_release

Device = str | os.PathLike[str]
_NUMBERED = re.compile(r"(?:OPENVINO)?[ _-]*(20\d\d)[ _.-]*R?(\d+)(?:\.\d+)*(?:[ _-]*LTS|-.*)?")
_NEWEST = ("latest", "current")
# The release that brought each IR version in; for v10 and v11, the last that wrote it.
_LIKELY_MAKER = {4: (2018, 5), 5: (2019, 1), 6: (2019, 3), 7: (2020, 1), 10: (2021, 4), 11: (9999, 0)}


@dataclass(frozen=True)
class Target:
    """A device on one release."""

    profile: DeviceProfile
    release: str
    title: str
    """The hardware, as a person would name it."""
    hardware_releases: Releases
    """The releases that drive this hardware."""
    argument: str
    """What names this device on a command line."""
    chosen_because: str | None = None
    """Why this release, if the user named none."""
    stands_in_for: str | None = None
    """The release that the user named, if it is newer than the profile."""

    @property
    def device(self) -> str:
        return self.profile.name

    @property
    def facts(self) -> Release:
        return self.profile.releases[self.release]

    @property
    def ir_versions(self) -> tuple[int, ...]:
        return self.facts.ir_versions

    @property
    def reads_modern_ir(self) -> bool:
        return max(self.ir_versions) >= FIRST_MODERN_VERSION

    @property
    def opset(self) -> int | None:
        """The highest opset that the release reads; None before IR v10."""
        return self.facts.opset

    @property
    def precisions(self) -> tuple[str, ...]:
        """Of `f16` and `f32`, those that the release is known to take."""
        doubted = {each.type for each in self.profile.precisions if self.release in each.refused | each.unknown}
        return tuple(each for each in ("f16", "f32") if each not in doubted)

    @property
    def stand_in_note(self) -> str | None:
        if self.stands_in_for is None:
            return None
        return f"{self.stands_in_for} is newer than irkit's profile, so it is taken for {self.release}, the last known."

    def has(self, limit: LayerLimit) -> bool:
        return self.release in limit.releases and (not limit.variants or self.title in limit.variants)

    def __str__(self) -> str:
        return f"{self.title} on {release_title(self.release)}"


def resolve_target(device: Device, release: str | None = None, model: Model | None = None) -> Target:
    """`device` is a name, an alias or the path of a profile. With no release, the one that made `model` is taken."""
    profile = find_profile(device)
    default = next((each for each in reversed(profile.variants) if each.is_default), None)
    variant = next((each for each in profile.variants if _plain(device) in map(_plain, each.aliases)), default)
    title, driving = (variant.title, variant.releases) if variant else (profile.title, frozenset(profile.releases))
    usable = [each for name, each in profile.releases.items() if name in driving]
    argument = str(device) if _names_a_file(device) else str(device).upper()
    target = Target(profile, usable[-1].name, title, driving, argument)
    if release is None:
        name, because = _default_release(profile, usable, model, title)
        return replace(target, release=name, chosen_because=because)
    if str(release).strip().lower() in _NEWEST:
        return target
    if _is_newer_than_known(profile, str(release)):
        return replace(target, release=list(profile.releases)[-1], stands_in_for=str(release).strip())
    return replace(target, release=find_release(profile, release))


def planning_target(device: Device, release: str | None, model: Model) -> Target:
    """As `resolve_target`, but hardware that takes only compiled models has a release of its own by default."""
    target = resolve_target(device, release, model)
    if release is None and (planned := planned_release(target.profile, device)):
        return replace(target, release=planned, chosen_because="its .blob can be made offline with that release")
    return target


def planned_release(profile: DeviceProfile, device: Device) -> str | None:
    return next((each for name, each in profile.planned_releases.items() if _plain(name) == _plain(device)), None)


def built_in_devices() -> list[str]:
    return sorted(path.stem for path in _profile_folder().glob("*.toml"))


def find_profile(device: Device) -> DeviceProfile:
    if not isinstance(device, (str, os.PathLike)) or "\0" in str(device):
        raise InputError(f"A device is a name or the path of a profile, not {device!r}.")
    return read_profile(Path(device), _base) if _names_a_file(device) else _require_built_in(str(device))


def _names_a_file(device: Device) -> bool:
    if not isinstance(device, str) or device.lower().endswith(".toml"):
        return True
    return os.path.isfile(device) and _built_in(device) is None


def _profile_folder() -> Path:
    package = Path(__file__).parent.parent
    installed = package / "profiles"
    return installed if installed.is_dir() else package.parent / "devices"


@cache
def _shipped(name: str) -> DeviceProfile:
    return read_profile(_profile_folder() / f"{name}.toml", _base)


def _base(name: str) -> DeviceProfile:
    """What `extends` names: a device, or the releases of OpenVINO with no device."""
    return _shipped("shared/openvino") if name.lower() == "openvino" else _require_built_in(name)


def _names_of(profile: DeviceProfile) -> list[str]:
    return [profile.name, *profile.aliases, *(alias for each in profile.variants for alias in each.aliases)]


def _built_in(device: str) -> DeviceProfile | None:
    wanted = _plain(re.sub(r"\.\d.*", "", device))  # the vendor numbers its devices: GPU.1, MYRIAD.1.2-ma2480
    if wanted in built_in_devices():
        return _shipped(wanted)
    profiles = map(_shipped, built_in_devices())
    return next((each for each in profiles if wanted in map(_plain, _names_of(each))), None)


def _require_built_in(device: str) -> DeviceProfile:
    if profile := _built_in(device):
        return profile
    known = [*built_in_devices(), *(alias for name in built_in_devices() for alias in _names_of(_shipped(name)))]
    error = unknown_name("device", device.upper(), map(str.upper, known))
    listed = ", ".join(built_in_devices()).upper()
    raise InputError(f"{error} irkit has profiles for {listed}; for another device, give the path of a .toml.")


def _plain(name: Device) -> str:
    return re.sub(r"[\s_-]", "", str(name)).lower()


def _number(release: str) -> tuple[int, int] | None:
    match = _NUMBERED.fullmatch(release.strip().upper())
    return (int(match[1]), int(match[2][:9])) if match else None


def _is_newer_than_known(profile: DeviceProfile, release: str) -> bool:
    wanted, known = _number(release), list(filter(None, map(_number, profile.releases)))
    return bool(wanted and known and wanted > max(known) and not profile.discontinued)


def find_release(profile: DeviceProfile, release: str) -> str:
    """The profile's name for `2018R4`, `2018 R4`, `R4`, `2018.4.420` or `2021.4.2 LTS`."""
    wanted, number = _plain(release), _number(str(release))
    matches = [name for name in profile.releases if _plain(name) == wanted or (number and _number(name) == number)]
    if not matches and re.fullmatch(r"r\d", wanted):
        matches = [name for name in profile.releases if name.lower().endswith(wanted)]
    if not matches:
        known = ", ".join(profile.releases)
        raise InputError(f"The profile of {profile.title} has no release {release!r}. It has: {known}.")
    return matches[0]


def _default_release(
    profile: DeviceProfile, releases: list[Release], model: Model | None, title: str
) -> tuple[str, str]:
    if model is None:
        return releases[-1].name, f"it is the last release for {title}"
    readers = [each for each in releases if model.ir_version in each.ir_versions]
    stated = maker_release(model)
    made = stated or _LIKELY_MAKER.get(model.ir_version, (0, 0))
    if profile.came_later and made < (_number(releases[0].name) or made):
        return releases[-1].name, f"it is the last release for {title}, and the file is older than that device"
    chosen = next((each for each in readers if (_number(each.name) or (0, 0)) >= made), (readers or releases)[-1])
    if stated and _number(chosen.name) == stated:
        return chosen.name, "that release made the file"
    if chosen is releases[-1] and (stated or not readers) and made > (_number(chosen.name) or made):
        return chosen.name, f"it is the last release for {title}, and the file is newer"
    if not readers:
        return chosen.name, f"it is the last release for {title}"
    if stated:
        return chosen.name, f"it is the nearest to the one that made the file and reads IR v{model.ir_version}"
    return chosen.name, f"the file names no maker, and this is a release of IR v{model.ir_version}"
