"""Hand the Python floor, requirements and extras of settings.ini to setuptools."""

from configparser import ConfigParser

from setuptools import setup

# With no default section, [extras] does not inherit the keys of [DEFAULT].
settings = ConfigParser(default_section="")
settings.read("settings.ini", encoding="utf-8")

setup(
    python_requires=f">={settings['DEFAULT']['min_python']}",
    install_requires=settings["DEFAULT"]["requirements"].split(),
    extras_require={name: needs.split() for name, needs in settings["extras"].items()},
)
