//! Today's controller finishes the releases that earlier versions stored, which are kept in `tests/released/`.

mod finish;
mod fixture;
pub(crate) mod load;

use std::thread;

use crate::harness::{Cluster, Judge};
use finish::finish;
use fixture::STABLE_IMAGE;

#[test]
#[ignore = "needs a control plane"]
fn releases_that_an_earlier_version_stored_are_finished() {
    let cluster = Cluster::private();
    let fixtures = load::every_fixture();
    let namespaces = load::load(&cluster, &fixtures);
    let judges: Vec<_> = namespaces.iter().map(|it| Judge::start_in_mid_release(it, STABLE_IMAGE)).collect();
    let _controller = cluster.start_controller();
    thread::scope(|scope| {
        for ((fixture, namespace), judge) in fixtures.iter().zip(&namespaces).zip(judges) {
            let thread = thread::Builder::new().name(namespace.name.clone());
            thread.spawn_scoped(scope, move || finish(namespace, fixture, judge)).unwrap();
        }
    });
}
