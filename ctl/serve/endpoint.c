#include "ctl/serve/endpoint.h"

#include <err.h>
#include <errno.h>
#include <microhttpd.h>
#include <stdlib.h>
#include <string.h>

#include "ctl/client.h"
#include "ctl/serve/accept.h"

#define METRICS_PATH "/metrics"
#define IDLE_SECONDS 20U

/* A header is optional. The response may be NULL, which closes the connection. */
static enum MHD_Result send_response(struct MHD_Connection *connection, unsigned int status,
				     struct MHD_Response *response, const char *header,
				     const char *value)
{
	if (!response)
		return MHD_NO;
	if (status != MHD_HTTP_OK)
		MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, "text/plain");
	if (header)
		MHD_add_response_header(response, header, value);

	enum MHD_Result result = MHD_queue_response(connection, status, response);

	MHD_destroy_response(response);
	return result;
}

static struct MHD_Response *message(const char *text)
{
	return MHD_create_response_from_buffer(strlen(text), (void *)text, MHD_RESPMEM_PERSISTENT);
}

static int write_scrape(struct endpoint *endpoint, FILE *out, section_writer *writer)
{
	const struct series_cap *cap = &endpoint->exposition.cap;
	struct snapshot services = { 0 }, one_offs = { 0 };
	bool was_full = cap->omitted;
	int error = client_fetch_lifetime(endpoint->directory, &services);

	if (!error && endpoint->serves_one_offs)
		error = client_fetch_one_offs(endpoint->directory, &one_offs);
	error = error ?: exposition_write(&endpoint->exposition, out, writer, &services, &one_offs);
	if (cap->omitted && !was_full)
		warnx("leaving out %zu series; --max-series is %zu", cap->omitted, cap->max);
	snapshot_clear(&services);
	snapshot_clear(&one_offs);
	return error;
}

/* The caller frees *body, whatever the result. */
static int render(struct endpoint *endpoint, section_writer *writer, char **body, size_t *size)
{
	FILE *out = open_memstream(body, size);

	if (!out)
		return -errno;

	int error = write_scrape(endpoint, out, writer);

	return fclose(out) ? -ENOMEM : error;
}

static enum MHD_Result send_metrics(struct endpoint *endpoint, struct MHD_Connection *connection)
{
	bool protobuf = accept_prefers_protobuf(
		MHD_lookup_connection_value(connection, MHD_HEADER_KIND, MHD_HTTP_HEADER_ACCEPT));
	char *body = NULL;
	size_t size = 0;
	int error = render(endpoint, protobuf ? section_write_protobuf : section_write_text, &body,
			   &size);
	struct MHD_Response *response =
		error ? NULL : MHD_create_response_from_buffer(size, body, MHD_RESPMEM_MUST_FREE);

	if (error && error != endpoint->last_error)
		client_explain(endpoint->directory, error);
	endpoint->last_error = error;
	if (response)
		return send_response(connection, MHD_HTTP_OK, response,
				     MHD_HTTP_HEADER_CONTENT_TYPE,
				     protobuf ? PROTOBUF_TYPE : TEXT_TYPE);
	free(body);
	/* An empty page would pass for a healthy host with nothing to report. */
	return send_response(connection, MHD_HTTP_SERVICE_UNAVAILABLE,
			     message("No figures from cyclestatd. This server's log says why.\n"),
			     NULL, NULL);
}

/* NOLINTBEGIN(readability-non-const-parameter): the signature is libmicrohttpd's. */
static enum MHD_Result answer(void *context, struct MHD_Connection *connection, const char *path,
			      const char *method, const char *version, const char *body,
			      size_t *body_size, void **request)
/* NOLINTEND(readability-non-const-parameter) */
{
	struct endpoint *endpoint = context;
	const char *authorization = MHD_lookup_connection_value(connection, MHD_HEADER_KIND,
								MHD_HTTP_HEADER_AUTHORIZATION);

	(void)version, (void)body, (void)body_size, (void)request;
	if (!token_admits(&endpoint->token, authorization))
		return send_response(connection, MHD_HTTP_UNAUTHORIZED,
				     message("Send the header `Authorization: Bearer TOKEN`. "
					     "See cyclestatctl-serve(1).\n"),
				     MHD_HTTP_HEADER_WWW_AUTHENTICATE,
				     "Bearer realm=\"cyclestat\"");
	if (strcmp(path, METRICS_PATH) != 0)
		return send_response(connection, MHD_HTTP_NOT_FOUND,
				     message("The only page is " METRICS_PATH ".\n"), NULL, NULL);
	if (strcmp(method, MHD_HTTP_METHOD_GET) != 0 && strcmp(method, MHD_HTTP_METHOD_HEAD) != 0)
		return send_response(connection, MHD_HTTP_METHOD_NOT_ALLOWED, message("Use GET.\n"),
				     MHD_HTTP_HEADER_ALLOW, "GET, HEAD");
	return send_metrics(endpoint, connection);
}

bool endpoint_start(struct endpoint *endpoint, int listener)
{
	/* One thread takes the requests in turn, so the endpoint needs no lock. */
	endpoint->server =
		MHD_start_daemon(MHD_USE_AUTO_INTERNAL_THREAD | MHD_USE_ITC, 0, NULL, NULL, answer,
				 endpoint, MHD_OPTION_LISTEN_SOCKET, listener,
				 MHD_OPTION_CONNECTION_TIMEOUT, IDLE_SECONDS, MHD_OPTION_END);
	return endpoint->server;
}

void endpoint_stop(struct endpoint *endpoint)
{
	MHD_stop_daemon(endpoint->server);
	cap_clear(&endpoint->exposition.cap);
}
