"""A toolkit for decorators that rewrite functions, so that they behave, fail and debug as written."""

# Each name loads its module on first use, so a process that only runs converted code loads no compiler.
TYPE_CHECKING = False  # To import `typing` would take longer than all the rest.

if TYPE_CHECKING:
    from errwrap import passes as passes
    from errwrap import testing as testing
    from errwrap.api import build as build
    from errwrap.api import convert as convert
    from errwrap.api import parse as parse
    from errwrap.api import transform as transform
    from errwrap.compiler.context import Context as Context
    from errwrap.compiler.converter import Converter as Converter
    from errwrap.compiler.dialects import from_gast as from_gast
    from errwrap.compiler.dialects import to_gast as to_gast
    from errwrap.compiler.steps import gast_pass as gast_pass
    from errwrap.compiler.texts import add_source_provider as add_source_provider
    from errwrap.errors import ConversionError as ConversionError
    from errwrap.errors import ConversionWarning as ConversionWarning
    from errwrap.errors import PassError as PassError
    from errwrap.errors import SourceMismatchError as SourceMismatchError
    from errwrap.errors import SourceUnavailableError as SourceUnavailableError
    from errwrap.errors import UnsupportedError as UnsupportedError
    from errwrap.errors import UnsupportedValueError as UnsupportedValueError
    from errwrap.importer import install_import_hook as install_import_hook
    from errwrap.listing import SourceMap as SourceMap
    from errwrap.listing import generated_source as generated_source
    from errwrap.listing import source_map as source_map
    from errwrap.origin import Origin as Origin
    from errwrap.origin import origin_of as origin_of
    from errwrap.ownership import do_not_convert as do_not_convert
    from errwrap.runtime.hiding import full_tracebacks as full_tracebacks
    from errwrap.runtime.hiding import hide as hide
    from errwrap.runtime.sites import Site as Site
    from errwrap.runtime.sites import capture_site as capture_site
    from errwrap.runtime.sites import sites_of as sites_of
else:
    _NAMES = {
        "api": ["build", "convert", "parse", "transform"],
        "compiler.context": ["Context"],
        "compiler.converter": ["Converter"],
        "compiler.dialects": ["from_gast", "to_gast"],
        "compiler.steps": ["gast_pass"],
        "compiler.texts": ["add_source_provider"],
        "errors": [
            "ConversionError",
            "ConversionWarning",
            "PassError",
            "SourceMismatchError",
            "SourceUnavailableError",
            "UnsupportedError",
            "UnsupportedValueError",
        ],
        "importer": ["install_import_hook"],
        "listing": ["SourceMap", "generated_source", "source_map"],
        "origin": ["Origin", "origin_of"],
        "ownership": ["do_not_convert"],
        "runtime.hiding": ["full_tracebacks", "hide"],
        "runtime.sites": ["Site", "capture_site", "sites_of"],
        "ipython": ["load_ipython_extension"],
    }
    _MODULES = {name: module for module, names in _NAMES.items() for name in names}
    __all__ = sorted(_MODULES.keys() - {"load_ipython_extension"})

    def __getattr__(name: str) -> object:
        from importlib import import_module

        if name in ("passes", "testing"):
            return import_module(f"errwrap.{name}")
        if name not in _MODULES:
            raise AttributeError(f"module 'errwrap' has no attribute {name!r}")
        value = globals()[name] = getattr(import_module(f"errwrap.{_MODULES[name]}"), name)
        return value

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__, "passes", "testing"})
