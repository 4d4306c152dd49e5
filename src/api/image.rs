//! The images of a pod template.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::object::Object;

const CONTAINER_LISTS: [&str; 2] = ["containers", "initContainers"];

/// A release's history stores this, so its fields may be added to but never changed.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Image {
    pub(crate) container: String,
    /// Stable's image, if it is known to differ.
    pub(crate) from: Option<String>,
    pub(crate) to: String,
}

impl Image {
    /// Of every container. The main one comes first: as kubectl picks it, but never the mesh's.
    pub(crate) fn all(template: &Value) -> Vec<Image> {
        let containers = CONTAINER_LISTS.iter().flat_map(|list| template["spec"][list].items());
        let image = |container: &Value| Image {
            container: container["name"].text().to_owned(),
            from: None,
            to: container["image"].text().to_owned(),
        };
        let mut images: Vec<_> = containers.map(image).collect();
        let named = template.annotation("kubectl.kubernetes.io/default-container");
        images.sort_by_key(|image| (Some(image.container.as_str()) != named, image.container == "istio-proxy"));
        images
    }

    /// Those that differ between two templates. If none does, the main container's.
    pub(crate) fn changed(old: &Value, new: &Value) -> Vec<Image> {
        let (before, mut images) = (Image::all(old), Image::all(new));
        for image in &mut images {
            let earlier = before.iter().find(|earlier| earlier.container == image.container && earlier.to != image.to);
            image.from = earlier.map(|earlier| earlier.to.clone());
        }
        if images.iter().any(|image| image.from.is_some()) {
            images.retain(|image| image.from.is_some());
        } else {
            images.truncate(1);
        }
        images
    }

    /// For a narrow screen. The registry stays if that is what changes.
    pub(crate) fn without_registry(&self) -> Image {
        let short = |image: &String| image.rsplit('/').next().unwrap_or(image).to_owned();
        let (from, to) = (self.from.as_ref().map(short), short(&self.to));
        if from.as_ref() == Some(&to) { self.clone() } else { Image { from, to, ..self.clone() } }
    }

    /// Gives a container of the template another image. False if there is no such container.
    pub(crate) fn set(template: &mut Value, container: &str, image: &str) -> bool {
        for list in CONTAINER_LISTS {
            let containers = template.pointer_mut(&format!("/spec/{list}")).and_then(Value::as_array_mut);
            if let Some(found) = containers.into_iter().flatten().find(|it| it["name"] == container) {
                found.set(&["image"], image);
                return true;
            }
        }
        false
    }
}

/// `web:1 -> web:2`, or the one image.
impl std::fmt::Display for Image {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.from {
            Some(from) => write!(f, "{from} -> {}", self.to),
            None => f.write_str(&self.to),
        }
    }
}
