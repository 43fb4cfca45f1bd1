"""The part of check_weblate.sh that runs beside Weblate. Its project and messages are never saved to a database."""

import os
import sys
from importlib.metadata import version
from pathlib import Path

import django
from django.conf import settings
from weblate import settings_example

url, data = sys.argv[1], Path(sys.argv[2]).absolute()
usual = {name: value for name, value in vars(settings_example).items() if name.isupper()}
ours = {
    "SECRET_KEY": "none",
    "SITE_DOMAIN": "localhost",
    "DATA_DIR": str(data),
    "CACHE_DIR": str(data / "cache"),
    "DATABASES": {"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}},
    "CACHES": {"default": {"BACKEND": "django.core.cache.backends.locmem.LocMemCache"}},
    "LOGGING": {},
}
settings.configure(**usual | ours)
django.setup()


def unit_of(text, flags, to):
    from weblate.checks.flags import Flags
    from weblate.lang.models import Language, Plural
    from weblate.trans.models import Component, Project, Translation, Unit

    english, target = Language(id=1, code="en"), Language(id=2, code=to)
    english.plural, plural = Plural(number=2, formula="n != 1"), Plural(number=1, formula="0")
    component = Component(id=1, project=Project(id=1), source_language=english, file_format="po")
    unit = Unit(id=1, translation=Translation(id=1, component=component, language=target, plural=plural), source=text)
    unit.all_flags = Flags(flags)
    return unit


def check():
    from weblate.machinery.libretranslate import LibreTranslateTranslation as Service

    print("Weblate", version("weblate"))
    right = {"url": url + "/", "key": os.environ["CMPT_API_KEY"]}
    form, wrong = (Service.settings_form(Service, data=one) for one in (right, right | {"key": "wrong"}))
    assert form.is_valid(), form.errors.as_text()
    assert "Invalid API key" in wrong.errors.as_text()
    print("Its form accepts the service, and refuses a wrong key.")

    service, found = Service(form.cleaned_data), {}
    for to in ("zh_Hans", "zh_Hant"):
        unit = unit_of("Delete %(count)d files from the folder %(name)s", "python-format", to)
        sent, _ = service.cleanup_text(unit.source, unit)
        ((result,),) = service.translate(unit)
        print(f"{to}: {unit.source!r} is sent as {sent!r}, and comes back as {result['text']!r}")
        assert "[X7X]" in sent and "[X" not in result["text"] and "Delete" not in result["text"]
        assert result["text"].count("%(count)d") == result["text"].count("%(name)s") == 1
        found[to] = result["text"]
    assert found["zh_Hans"] != found["zh_Hant"], "traditional Chinese was answered in simplified"


check()
