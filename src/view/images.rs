//! The images that a release changes.

use serde_json::Value;

use crate::api::Object;
use crate::release::Snapshot;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Image {
    pub(crate) container: String,
    /// Stable's image, if it is known to differ.
    pub(crate) from: Option<String>,
    pub(crate) to: String,
}

fn containers(template: &Value) -> impl Iterator<Item = &Value> {
    template["spec"]["containers"].items().iter().chain(template["spec"]["initContainers"].items())
}

/// If the release changes none, the main container's.
pub(super) fn changed(snapshot: &Snapshot) -> Vec<Image> {
    let [old, new] = snapshot.templates().map(Option::unwrap_or_default);
    let image = |container: &Value| {
        let before = containers(&old).find(|before| before["name"] == container["name"]);
        let from = before.map(|before| &before["image"]).filter(|from| **from != container["image"]);
        Image {
            container: container["name"].text().to_owned(),
            from: from.map(|from| from.text().to_owned()),
            to: container["image"].text().to_owned(),
        }
    };
    let mut images: Vec<_> = containers(&new).map(image).collect();
    if images.iter().any(|image| image.from.is_some()) {
        images.retain(|image| image.from.is_some());
        return images;
    }
    // As kubectl picks a container, but never the mesh's.
    let named = new.annotation("kubectl.kubernetes.io/default-container");
    images.sort_by_key(|image| (Some(image.container.as_str()) != named, image.container == "istio-proxy"));
    images.truncate(1);
    images
}
