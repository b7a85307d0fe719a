"""The program that `vega` starts. It prints Vega's script, or turns a JSON list of charts into one of PNGs."""

import base64
import json
import resource
import sys

PNG_SCALE = 2


def main() -> None:
    # V8 reserves 64 GB of address space, of which it uses very little.
    most = resource.getrlimit(resource.RLIMIT_AS)[1]
    resource.setrlimit(resource.RLIMIT_AS, (most, most))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    import vl_convert

    if sys.argv[1] == "script":
        json.dump(vl_convert.javascript_bundle(), sys.stdout)  # type: ignore[call-arg]
    else:
        pictures = (vl_convert.vegalite_to_png(spec, scale=PNG_SCALE) for spec in json.load(sys.stdin))
        json.dump([base64.b64encode(picture).decode() for picture in pictures], sys.stdout)


if __name__ == "__main__":
    main()
