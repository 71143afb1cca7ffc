import os

from openset.images import find_images
from tests.images.pictures import saved, scene

JPEG = saved(scene(), "JPEG")


def found(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return [path.relative_to(folder).as_posix() for path in find_images(folder)]


def test_images_are_found_in_order_whatever_they_are_called(tmp_path):
    names = ["A.JPG", "b/c/d.jpeg", "b/no extension", "e.jfif", "f.jpe", "g.jpg_large", "h.txt", "苹果 1.HEIC"]
    assert found(tmp_path, dict.fromkeys(reversed(names), JPEG)) == names


def test_stray_files_are_passed_over(tmp_path):
    hidden = dict.fromkeys(["._a.jpg", ".thumbs/a.jpg", "__MACOSX/a.jpg", "@eaDir/a.jpg/SYNOPHOTO_THUMB_M.jpg"], JPEG)
    stray = dict.fromkeys([".DS_Store", "Thumbs.db", "notes.txt", "README", "labels.csv", "png"], b"BMW, P1 and so on")
    os.mkfifo(tmp_path / "pipe.jpg")
    assert found(tmp_path, hidden | stray | {"a.jpg": JPEG}) == ["a.jpg"]


def test_images_that_will_fail_come_out_all_the_same(tmp_path):
    (tmp_path / "broken link.png").symlink_to("nowhere")
    files = {"empty.jpg": b"", "photo.CR2": b"raw", "scan": saved(scene(), "JPEG2000"), "x.jxl": b"?"}
    assert found(tmp_path, files) == ["broken link.png", *files]


def test_links_are_followed_but_not_in_circles_or_into_other_classes(tmp_path):
    found(tmp_path, {"data/cats/a.jpg": JPEG, "data/dogs/b.jpg": JPEG, "more/c.jpg": JPEG})
    cats = tmp_path / "data" / "cats"
    links = {"d.jpg": "../../more/c.jpg", "more": "../../more", "here": ".", "up": "..", "self": "self"}
    for name, target in links.items():
        (cats / name).symlink_to(target)
    (tmp_path / "more" / "back").symlink_to(cats)
    assert found(cats, {}) == ["a.jpg", "d.jpg", "more/c.jpg"]


def test_a_folder_that_cannot_be_listed_comes_out_itself(tmp_path):
    assert list(find_images(tmp_path / "gone")) == [tmp_path / "gone"]
