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


def counts(camera):
    stats = camera.source.get_property("stats")
    return {name: stats.get_value(name) for name in ("frames", "dropped", "overloaded", "undecoded")}


def test_each_frame_behind_a_blocked_sink_is_given_or_counted(make_double, view):
    double = make_double(rate=200, most_frames=300)
    viewer, camera = view(double.uri(), "timeout=60000 stream-name=door")
    camera.unblocked.clear()
    wait_for(viewer.warnings, "the first warning")
    wait_for(lambda: double.sent_frames == 300, "the last frame")
    double.most_frames = 0
    double.hang_up()
    camera.unblocked.set()
    wait_for(lambda: double.count("PLAY") == 2, "the next connection")
    viewer.pipeline.send_event(Gst.Event.new_eos())
    wait_for(viewer.has_ended, "EOS")

    counted = counts(camera)
    assert counted["frames"] == len(camera.frames)
    assert counted["frames"] + counted["dropped"] == 300
    assert counted["overloaded"] > 0
    told = [warning for warning in viewer.warnings() if "dropped" in warning]
    assert len(told) <= 3
    assert told[-1].startswith(f"door ({double.uri()}): {counted['overloaded']} frames have been dropped")


def test_frames_are_dropped_in_a_pause_and_not_before(make_double, view):
    viewer, camera = view(make_double(rate=25).uri())
    camera.wait_for_frames()
    before = counts(camera)
    assert before["overloaded"] == 0
    viewer.pipeline.set_state(Gst.State.PAUSED)
    wait_for(lambda: counts(camera)["dropped"] >= before["dropped"] + 5, "the count")
    wait_for(lambda: viewer.messages(Gst.MessageType.INFO), "the message")
    assert viewer.warnings() == []
