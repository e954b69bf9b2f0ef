"""An MTConnect agent on loopback that replays SHDR, with the reference agent's buffer, ranges and refusals."""

import threading
from collections import deque
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import groupby
from urllib.parse import parse_qsl, urlsplit
from xml.etree import ElementTree
from xml.sax.saxutils import escape

DEVICES = """<MTConnectDevices xmlns="urn:mtconnect.org:MTConnectDevices:1.3"><Devices>
<Device id="d" name="Mill" uuid="mill-1"><Components>
<Rotary id="c" name="C"><DataItems>
<DataItem id="c1" name="Sload" type="LOAD" category="SAMPLE"/>
<DataItem id="c2" name="Srpm" type="ROTARY_VELOCITY" subType="ACTUAL" category="SAMPLE"/>
<DataItem id="c3" name="Sload" type="LOAD" category="CONDITION"/>
<DataItem id="c4" name="amps" type="AMPERAGE" category="SAMPLE" representation="TIME_SERIES" sampleRate="100"/>
</DataItems></Rotary>
<Linear id="x" name="X"><DataItems><DataItem id="x1" name="Xload" type="LOAD" category="SAMPLE"/></DataItems></Linear>
<Path id="p" name="path"><DataItems>
<DataItem id="p1" name="execution" type="EXECUTION" category="EVENT"/>
<DataItem id="p2" name="tool" type="TOOL_NUMBER" category="EVENT"/>
<DataItem id="p3" name="parts" type="PART_COUNT" category="EVENT"/>
<DataItem id="p4" name="asset" type="TOOL_ASSET_ID" category="EVENT"/>
</DataItems></Path>
</Components></Device></Devices></MTConnectDevices>"""
_GROUPS = {"SAMPLE": "Samples", "EVENT": "Events", "CONDITION": "Condition"}


class Agent:
    """`refusal_status` differs between agents. A `strict` one refuses a sequence that is yet to come, and `at`."""

    def __init__(self, devices=DEVICES, device="Mill", size=2**17, version="2.0", refusal_status=400, strict=False):
        self.devices, self.device, self.size, self.version = devices, device, size, version
        self.refusal_status, self.strict = refusal_status, strict
        (element,) = ElementTree.fromstring(devices).findall(f".//{{*}}Device[@name='{device}']")
        self.uuid = element.get("uuid")
        self.items = {
            item.get("id"): (component, item)
            for component in element.iter()
            for item in component.findall("{*}DataItems/{*}DataItem")
            if ":" not in item.get("type")
        }
        by_category = sorted(self.items.items(), key=lambda pair: pair[1][1].get("category") != "CONDITION")
        self.ids = {item.get("name", key): key for key, (_, item) in by_category}
        self.lock, self.instance, self.replies, self.is_down = threading.RLock(), 0, deque(maxlen=200), False
        self.restart("2020-01-01T00:00:00Z")

    def restart(self, time):
        with self.lock:
            self.instance += 1
            self.buffer, self.before, self.latest, self.next, self.asked = deque(), {}, {}, 1, 0
            self.disconnect(time)

    def disconnect(self, time):
        for key in self.items:
            self._add(time, key, "UNAVAILABLE")

    def play(self, lines):
        with self.lock:
            for line in lines:
                time, *fields = line.rstrip("\r\n").split("|")
                if fields and fields[0] in self.ids and self.items[self.ids[fields[0]]][1].get("representation"):
                    fields = [fields[0], fields[-1]]
                for name, value in zip(fields[::2], fields[1::2], strict=False):
                    if name in self.ids:
                        self._add(time, self.ids[name], value)

    @property
    def is_read(self):
        """Whether a client has come back for what follows the newest observation."""
        return self.asked == self.next

    def _add(self, time, key, value):
        if key not in self.latest or self.latest[key][3] != value:
            self.latest[key] = (self.next, time, key, value)
            self.buffer.append(self.latest[key])
            self.next += 1
        if len(self.buffer) > self.size:
            oldest = self.buffer.popleft()
            self.before[oldest[2]] = oldest

    def answer(self, path, query):
        *device, request = path.strip("/").split("/")
        first = self.buffer[0][0]
        if device not in ([], [self.device]):
            return 404, self._error("NO_DEVICE", "Could not find the device")
        if request == "probe":
            return 200, self.devices
        if request == "current":
            at = int(query.get("at", self.next - 1))
            if not first <= at < self.next or ("at" in query and self.strict):
                return self.refusal_status, self._error("OUT_OF_RANGE", f"'at' must be greater than {first - 1}")
            state = self.before | {each[2]: each for each in self.buffer if each[0] <= at}
            return 200, self._streams(state.values(), self.next)
        self.asked = start = int(query["from"])
        if not first <= start <= self.next - self.strict or int(query["count"]) > self.size:
            return self.refusal_status, self._error("OUT_OF_RANGE", f"'from' must be greater than {first - 1}")
        found = list(self.buffer)[start - first : start - first + int(query["count"])]
        return 200, self._streams(found, start + len(found))

    def _header(self, more=""):
        return (
            f'<Header creationTime="2026-01-01T00:00:00Z" sender="test" instanceId="{self.instance}" version="2.0.0.1"'
            f' deviceModelChangeTime="2026-01-01T00:00:00Z" bufferSize="{self.size}"{more}/>'
        )

    def _error(self, code, words):
        return (
            f'<MTConnectError xmlns="urn:mtconnect.org:MTConnectError:{self.version}">{self._header()}'
            f'<Errors><Error errorCode="{code}">{words}</Error></Errors></MTConnectError>'
        )

    def _streams(self, observations, following):
        def place(observation):
            component, item = self.items[observation[2]]
            return component.get("id"), list(_GROUPS).index(item.get("category")), item.get("id"), observation[0]

        body = ""
        for component, own in groupby(sorted(observations, key=place), lambda each: self.items[each[2]][0]):
            body += f'<ComponentStream component="{component.tag.split("}")[1]}" componentId="{component.get("id")}">'
            for group, some in groupby(own, lambda each: _GROUPS[self.items[each[2]][1].get("category")]):
                body += f"<{group}>{''.join(self._element(*each) for each in some)}</{group}>"
            body += "</ComponentStream>"
        numbers = f' firstSequence="{self.buffer[0][0]}" lastSequence="{self.next - 1}" nextSequence="{following}"'
        reply = (
            f'<MTConnectStreams xmlns="urn:mtconnect.org:MTConnectStreams:{self.version}">{self._header(numbers)}'
            f'<Streams><DeviceStream name="{self.device}" uuid="{self.uuid}">{body}</DeviceStream></Streams>'
            "</MTConnectStreams>"
        )
        self.replies.append(reply)
        return reply

    def _element(self, sequence, time, key, value):
        item = self.items[key][1]
        attributes = f'dataItemId="{key}" sequence="{sequence}" timestamp="{time}"'
        if item.get("category") == "CONDITION":
            return f'<{value.title()} {attributes} type="{item.get("type")}"/>'
        tag = item.get("type").title().replace("_", "")
        if tag in ("AssetChanged", "AssetRemoved"):
            attributes += ' assetType="CuttingTool"'
        if item.get("representation") == "TIME_SERIES":
            tag, attributes = f"{tag}TimeSeries", f'{attributes} sampleCount="{len(value.split())}"'
        return f"<{tag} {attributes}>{escape(value)}</{tag}>"

    def __enter__(self):
        agent = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                if agent.is_down:
                    return
                address = urlsplit(self.path)
                with agent.lock:
                    status, text = agent.answer(address.path, dict(parse_qsl(address.query)))
                self.send_response(status)
                self.send_header("Content-Type", "text/xml")
                self.end_headers()
                self.wfile.write(text.encode())

            def log_message(self, *_):
                pass

        self.server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server.server_port}"
        threading.Thread(target=self.server.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.server.shutdown()
        self.server.server_close()
