//! DataSketches' images in the log.

use crate::support::{Client, copy_folder, project_path, start_in};

/// The release f810bf0 wrote it, after an import without `ITEMS`, an add and a union.
#[test]
fn an_image_in_a_stored_log_holds_text() {
    let copy = copy_folder(&project_path("crates/nigh-server/tests/fixtures/data-2-images"));
    let server = start_in(copy.path());
    let commands =
        ["THETA.COUNT imported", "THETA.COUNT both", "THETA.ADD imported a", "THETA.ADD both z"];
    assert_eq!(commands.map(|it| Client::of(&server).say(it)), [":4", ":5", ":0", ":1"]);
}
