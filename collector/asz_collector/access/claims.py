"""Reads a person's name, role and teams from the identity provider's verified claims."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from asz_collector.access import tokens
from asz_collector.access.callers import Role
from asz_collector.core.errors import AszError, Forbidden
from asz_collector.core.settings import Settings

Claims = Mapping[str, Any]

# The lists in `sso_roles` and `sso_teams` hold these, and the names of the provider's groups.
EVERYONE, DOMAIN, EMAIL = "*", "domain:", "email:"
_GOOGLE = ("https://accounts.google.com", "accounts.google.com")


class Rights(NamedTuple):
    role: Role | None  # None for someone who may not use the collector.
    teams: dict[str, bool]  # For each team, whether the person leads it.


def check_settings(settings: Settings) -> None:
    """Requires `sso_roles` to say who may sign in, because a provider such as Google accepts everyone."""
    if settings.sso_issuer and not _selectors(settings):
        raise AszError(
            "sso_issuer is set, but sso_roles does not say who may sign in. Name groups, as in "
            f"{{member: [engineering]}}, an email domain, as in {{member: ['{DOMAIN}example.com']}}, "
            f"or everyone whom the provider knows, with {{member: ['{EVERYONE}']}}"
        )


def rights_of(claims: Claims, settings: Settings) -> Rights:
    matched = _matched_selectors(claims, settings)
    teams = {
        name: not matched.isdisjoint(team.leads)
        for name, team in settings.sso_teams.items()
        if not matched.isdisjoint((*team.members, *team.leads))
    }
    roles = {Role(name) for name, selectors in settings.sso_roles.items() if not matched.isdisjoint(selectors)}
    if teams and "member" not in settings.sso_roles:
        roles.add(Role.MEMBER)
    role = next((it for it in Role if it in roles), None)
    return Rights(role, teams if role else {})


def claimed_owner(claims: Claims, settings: Settings) -> str:
    claim = settings.sso_owner_claim
    if not isinstance(name := claims.get(claim), str):
        raise Forbidden(f"the provider gave no claim `{claim}`; see the settings sso_owner_claim and sso_scopes")
    if claim == "email" and not verified_address(claims):
        raise Forbidden(
            "the provider has not verified your address: neither `email_verified` nor Entra ID's optional claim "
            "`xms_edov` is true"
        )
    return tokens.check_name(f"the claim `{claim}`", lower_ascii(name) if claim == "email" else name)


def verified_address(claims: Claims) -> str | None:
    """Returns the email address if the provider has verified it.

    Entra ID sends no `email_verified`. Its `xms_edov` says that the address is in a domain that its tenant owns.
    """
    address, verified = claims.get("email"), claims.get("email_verified", claims.get("xms_edov"))
    return address if isinstance(address, str) and str(verified).lower() in ("true", "1") else None


def are_complete(claims: Claims, settings: Settings) -> bool:
    """Says whether the ID token has all the claims needed.

    Okta, for one, gives `email_verified` only through userinfo.
    """
    needs_address = settings.sso_owner_claim == "email" or any(
        it.startswith((DOMAIN, EMAIL)) for it in _selectors(settings)
    )
    lacks_address = "email" not in claims or claims.keys().isdisjoint(("email_verified", "xms_edov"))
    lacks_groups = _groups_claim(claims, settings) is None and not _has_overage(claims, settings)
    is_missing = (needs_address and lacks_address) or (_uses_groups(settings) and lacks_groups)
    return settings.sso_owner_claim in claims and not is_missing


def _matched_selectors(claims: Claims, settings: Settings) -> set[str]:
    """Returns the entries of `sso_roles` and `sso_teams` that apply to this person."""
    if _has_overage(claims, settings) and _uses_groups(settings):
        raise Forbidden(
            f"you are in too many groups (more than 200 on Entra ID), so the provider sent an overage claim in place "
            f"of `{settings.sso_groups_claim}` and asz cannot tell your role. An admin has to make it send only the "
            "groups that are assigned to this application"
        )
    value = _groups_claim(claims, settings)
    groups = {it for it in (value if isinstance(value, list) else [value]) if isinstance(it, str)}
    personal = {EVERYONE}
    if address := verified_address(claims):
        personal.add(EMAIL + lower_ascii(address))
    # Anyone can open a private Google account with a work address. Only `hd` says that the company manages it.
    domain = claims.get("hd") if "hd" in claims or claims["iss"] in _GOOGLE else address and address.rpartition("@")[2]
    if isinstance(domain, str):
        personal.add(DOMAIN + lower_ascii(domain))
    return {it for it in _selectors(settings) if (it in groups if _is_group(it) else lower_ascii(it) in personal)}


def _groups_claim(claims: Claims, settings: Settings) -> Any:
    """Returns the groups claim.

    A dot leads into an object, as in realm_access.roles, unless a claim has that exact name.
    """
    claim = settings.sso_groups_claim
    value: Any = claims
    for part in [claim] if claim in claims else claim.split("."):
        value = value.get(part) if isinstance(value, Mapping) else None
    return value


def _has_overage(claims: Claims, settings: Settings) -> bool:
    claim, elsewhere = settings.sso_groups_claim, claims.get("_claim_names")
    is_named = isinstance(elsewhere, Mapping) and claim in elsewhere
    return claim not in claims and (is_named or (claim == "groups" and bool(claims.get("hasgroups"))))


def _selectors(settings: Settings) -> set[str]:
    of_teams = (it for team in settings.sso_teams.values() for it in (*team.members, *team.leads))
    return {it for selectors in settings.sso_roles.values() for it in selectors}.union(of_teams)


def _uses_groups(settings: Settings) -> bool:
    return any(map(_is_group, _selectors(settings)))


def _is_group(selector: str) -> bool:
    return selector != EVERYONE and not selector.startswith((DOMAIN, EMAIL))


def lower_ascii(text: str) -> str:
    """Lowercases ASCII letters only.

    `str.lower` would turn the Kelvin sign into the k of someone else's address.
    """
    return text.encode(errors="replace").lower().decode()
