"""Takes inputs out of a dataset."""

from evio2arrow.errors import NotInDataError
from evio2arrow.store import changes, layout
from evio2arrow.store.catalog import Catalog, list_briefly
from evio2arrow.store.destination import writing_to
from evio2arrow.store.layout import InputKey
from evio2arrow.store.location import Location, PathLike, locate
from evio2arrow.store.manifest import Manifest, read_manifest


def inputs_to_remove(root: Location | PathLike, run: int, file: str | None = None) -> list[InputKey]:
    """Also those that are unfinished or have lost their manifest. Raises if there is none."""
    catalog = Catalog(locate(root))
    names = {name for its_run, name in layout.list_unfinished(catalog.root) if its_run == run}
    names.update(layout.list_names(catalog.root, run), (name for _, name, _ in catalog.orphans(run)))
    if not names:
        raise NotInDataError(f"{catalog.root} has no run {run}. It has: {list_briefly(catalog.runs)}.")
    if file is not None and file not in names:
        raise NotInDataError(f"{catalog.root} has no file {file} in run {run}. It has: {list_briefly(sorted(names))}.")
    return [(run, name) for name in sorted(names) if file in (None, name)]


def remove_inputs(root: Location | PathLike, run: int, file: str | None = None) -> list[Manifest]:
    """A run, or one input of it. Returns the manifests that they had."""
    place = locate(root)
    inputs = inputs_to_remove(place, run, file)
    with writing_to(place):
        manifests = place.each(lambda key: read_manifest(layout.manifest_file(place, *key)), inputs)
        with changes.changing(place, inputs):
            changes.take_out(place, inputs)
    return [manifest for manifest in manifests if manifest]
