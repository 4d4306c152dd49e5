//! Answers to ConversionReviews. They read nothing, since the API server asks while it serves our own reads.

use axum::Json;
use http::StatusCode;
use kube::core::Status;
use kube::core::conversion::{ConversionRequest, ConversionResponse, ConversionReview};

use crate::api::convert;

pub(super) async fn convert(Json(review): Json<ConversionReview>) -> Result<Json<ConversionReview>, StatusCode> {
    let request = ConversionRequest::from_review(review).map_err(|_| StatusCode::BAD_REQUEST)?;
    let converted: Result<_, _> =
        request.objects.iter().map(|object| convert::to(object, &request.desired_api_version)).collect();
    let response = ConversionResponse::for_request(request);
    let response = match converted {
        Ok(objects) => response.success(objects),
        Err(error) => response.failure(Status::failure(&error.to_string(), "")),
    };
    Ok(Json(response.into_review()))
}
