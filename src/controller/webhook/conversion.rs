//! Answers to ConversionReviews. They read nothing, since the API server asks while it serves our own reads.

use axum::Json;
use serde_json::{Value, json};

use crate::api::convert;
use crate::api::object::Object;

pub(super) async fn convert(Json(review): Json<Value>) -> Json<Value> {
    let request = &review["request"];
    let objects = request["objects"].items().iter();
    let converted: Result<Vec<_>, _> = objects.map(|it| convert::to(it, request["desiredAPIVersion"].text())).collect();
    let mut response = match converted {
        Ok(objects) => json!({"result": {"status": "Success"}, "convertedObjects": objects}),
        Err(error) => json!({"result": {"status": "Failure", "message": error.to_string()}}),
    };
    response.set(&["uid"], request["uid"].clone());
    Json(json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "ConversionReview", "response": response}))
}
