from tests.client.footage import read_video


def test_the_demo_loses_sight_of_the_car_and_finds_it_again(keepsight):
    run = keepsight("demo")

    states = [line.split()[2] for line in run.out.splitlines() if line.startswith("  frames")]
    assert states[0] == states[-1] == "TRACKING"
    assert "OCCLUDED" in states
    assert int(run.out.split("overlaps the car by ")[1].split("%")[0]) > 60
    assert len(read_video("demo.mp4")) == 150
