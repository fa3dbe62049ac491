"""The HTML report, used in a real browser."""

import html
import json
import os
import re
import shutil
import subprocess

import prefold

HOSTILE = "</script><img src=x onerror=document.title='hacked'><!--"
USE = """<script>
const text = selector => [...document.querySelectorAll(selector)].map(element => element.textContent);
const seen = {rows: text("tbody tr").length, page: text("#page")[0], totals: text("#totals b")};
document.querySelectorAll("th button")[4].click();
seen.largest = text("tbody tr:first-child td");
document.querySelector("#next").click();
seen.second = text("#page")[0];
const box = document.querySelector("input");
box.value = "BROADCAST img";
box.dispatchEvent(new Event("input"));
seen.filtered = text("tbody tr").length;
document.querySelector("tbody tr").click();
seen.heading = text("aside h2")[0];
seen.boxes = [...document.querySelectorAll("svg g")]
  .map(g => [g.getAttribute("class"), g.querySelector("text").textContent]);
seen.cuts = text("svg path.cut").length;
seen.images = text("img").length;
document.body.append(Object.assign(document.createElement("output"), {textContent: JSON.stringify(seen)}));
</script>"""


def module(trees):
    lines = ["%w = arith.constant dense<[1, 2, 3, 4, 5, 6, 7, 8]> : tensor<8xi32>"]
    for n in range(trees):
        lines.append(f"%c{n} = arith.constant {n} : i32\n%s{n} = arith.muli %c{n}, %c{n} : i32")
        lines.append(f'"npu.use"(%s{n}) : (i32) -> ()')
    lines.append(
        f"""%n = arith.muli %w, %w : tensor<8xi32>
        %e = tensor.empty() : tensor<99x8xi32>
        %b = linalg.broadcast ins(%n : tensor<8xi32>) outs(%e : tensor<99x8xi32>) dimensions = [0] loc("{HOSTILE}":1:2)
        "npu.use"(%b) : (tensor<99x8xi32>) -> ()"""
    )
    return "\n".join(lines)


def test_sorting_filtering_and_drawing_ten_thousand_trees(tmp_path):
    source, page = tmp_path / "in.mlir", tmp_path / "report.html"
    source.write_text(module(10_000))
    prefold.fold_file(source, dry_run=True, report=page)
    page.write_text(page.read_text() + USE)

    browser = shutil.which("chromium")
    assert browser, "install chromium"
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-sync"
    flags += " --disable-component-update --dump-dom" + " --no-sandbox" * (os.geteuid() == 0)
    command = [browser, *flags.split(), f"--user-data-dir={tmp_path}/profile", page.as_uri()]
    dom = subprocess.run(
        command, capture_output=True, text=True, check=True, env=os.environ | {"HOME": str(tmp_path)}
    ).stdout
    seen = json.loads(html.unescape(re.search("<output>(.*)</output>", dom)[1]))

    assert (seen["rows"], seen["page"], seen["second"]) == (100, "1\u2013100 of 10002", "101\u2013200 of 10002")
    assert seen["totals"][2:] == ["10001", "1"]
    assert seen["largest"][:5] == ["kept", "broadcast", "linalg.broadcast", "32 B", "3.2 kB"]
    assert (seen["filtered"], seen["heading"], seen["images"]) == (1, f"{HOSTILE}:1:2", 0)
    assert (seen["boxes"], seen["cuts"]) == ([["folded", "arith.muli"], ["running", "linalg.broadcast"]], 1)
