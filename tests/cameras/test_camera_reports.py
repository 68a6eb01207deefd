"""What the source tells the elements downstream, and the application, about its stream."""

from camera_site import kill, wait_for
from camera_viewer import Gst, Viewer


def custom_events(viewer, name):
    """The structures of that name that reach the sink from now on, as dictionaries."""
    seen = []

    def note(_pad, info):
        event = info.get_event()
        if event.has_name(name):
            fields = event.get_structure()
            names = [fields.nth_field_name(index) for index in range(fields.n_fields())]
            seen.append({field: fields.get_value(field) for field in names})
        return Gst.PadProbeReturn.OK

    viewer.pipeline.get_by_name("cam-sink").get_static_pad("sink").add_probe(Gst.PadProbeType.EVENT_DOWNSTREAM, note)
    return seen


def test_each_state_goes_downstream_with_the_streams_name(server, clips):
    publisher = server.publish(clips["h264"])
    uri, shown = server.uri(login="ann:secret@"), server.uri(login="ann:***@")
    viewer = Viewer(f"torchcamerasrc name=cam uri={uri} stream-name=door ! queue ! fakesink name=cam-sink", ("cam",))
    (camera,) = viewer.branches
    reports, origins = custom_events(viewer, "GstTorchCameraState"), custom_events(viewer, "GstTorchStreamOrigin")
    viewer.play()
    try:
        camera.wait_for_frames()
        kill(publisher)
        wait_for(lambda: reports[-1]["state"] == "offline", "the report")
        camera.source.set_state(Gst.State.NULL)
        assert [report["state"] for report in reports] == viewer.changes()
        assert [report["reason"] for report in reports] == viewer.changes(field="reason")
        assert (reports[0]["state"], reports[-1]["state"]) == ("connecting", "stopped")
        assert {(each["name"], each["address"]) for each in reports + origins} == {("door", shown)}
        assert len(origins) == 1
        assert set(viewer.changes(field="stream-name")) == {"door"}
        assert {warning.split(": ")[0] for warning in viewer.warnings()} == {f"door ({shown})"}
    finally:
        viewer.stop()
