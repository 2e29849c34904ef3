// Starts the OpenAPI page. FastAPI's own does so in an inline script, which the policy forbids.

SwaggerUIBundle({ url: "openapi.json", dom_id: "#swagger-ui", deepLinking: true, validatorUrl: null });
