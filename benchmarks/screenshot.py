"""Retakes the README's screenshot from a running service: `python -m benchmarks.screenshot URL`."""

import argparse
from pathlib import Path

from tests.service.pages.chromium import chromium


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("url", help="The service's address, such as http://127.0.0.1:8000.")
    parser.add_argument("--page", default="/?target=triton")
    parser.add_argument("--height", type=int, default=1485)
    parser.add_argument(
        "--out", type=Path, default=Path("docs"), help="Gets matrix-light.png and matrix-dark.png."
    )
    asked = parser.parse_args()
    with chromium() as browser:
        for scheme in ("light", "dark"):
            size = {"width": 1360, "height": asked.height}
            page = browser.new_page(viewport=size, color_scheme=scheme, device_scale_factor=1.5)
            reply = page.goto(asked.url.rstrip("/") + asked.page)
            if not reply.ok:
                raise SystemExit(f"{reply.url} answers {reply.status}. Import the results first.")
            page.evaluate("document.fonts.ready")
            page.screenshot(path=(file := asked.out / f"matrix-{scheme}.png"))
            print(file)


if __name__ == "__main__":
    main()
