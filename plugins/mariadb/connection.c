/* Connects through libmariadb, runs statements, and asks the server what it is. */
#include <stdlib.h>

#include "common/engine/address.h"
#include "mariadb/mariadb.h"

enum { LONGEST_NAME = 64 };

static ann_status failure(MYSQL *link, ann_message *error) {
    return ann_fail(error, ANN_FAILED, "MariaDB: %s", mysql_error(link));
}

ann_status maria_statement_failure(MYSQL_STMT *statement, ann_message *error) {
    return ann_fail(error, ANN_FAILED, "MariaDB: %s", mysql_stmt_error(statement));
}

ann_status maria_run(engine_connection *connection, engine_text *value, ann_message *error,
                     const char *format, ...) {
    char statement[sizeof value->text];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(statement, sizeof statement, format, arguments);
    va_end(arguments);
    if (mysql_query(connection->link, statement) != 0) {
        return failure(connection->link, error);
    }
    MYSQL_RES *result = mysql_store_result(connection->link);
    if (!result) {
        return mysql_errno(connection->link) ? failure(connection->link, error) : ANN_OK;
    }
    MYSQL_ROW row = mysql_fetch_row(result);
    if (value && row && row[0]) {
        engine_append(value, "%s", row[0]);
    }
    mysql_free_result(result);
    return ANN_OK;
}

ann_status maria_compile(engine_connection *connection, const engine_text *text,
                         MYSQL_STMT **statement, ann_message *error) {
    if (*statement) {
        mysql_stmt_close(*statement);
    }
    *statement = mysql_stmt_init(connection->link);
    if (!*statement) {
        return failure(connection->link, error);
    }
    return mysql_stmt_prepare(*statement, text->text, text->length) == 0
               ? ANN_OK
               : maria_statement_failure(*statement, error);
}

static ann_status find_address(const engine_context *context, engine_address *address,
                               ann_message *error) {
    if (context->address) {
        return engine_address_parse(context->address, (const char *[]){"mariadb", "mysql", NULL},
                                    address, error);
    }
    *address = (engine_address){.user = "root", .password = "", .database = "test"};
    engine_append(&address->storage, "%s/socket", context->folder);
    address->socket = address->storage.text;
    return ANN_OK;
}

static ann_status open_link(MYSQL *link, const engine_context *context, ann_message *error) {
    engine_address address;
    ann_status status = find_address(context, &address, error);
    if (status != ANN_OK) {
        return status;
    }
    mysql_options(link, MYSQL_OPT_CONNECT_TIMEOUT, &(unsigned){ENGINE_CONNECT_SECONDS});
    mysql_options(link, MYSQL_OPT_LOCAL_INFILE, &(unsigned){0});
    if (context->address) {
        /* ~/.my.cnf and its like. The library looks at MYSQL_PWD by itself. */
        mysql_options(link, MYSQL_READ_DEFAULT_GROUP, "annb");
    } else {
        /* With this check, the library from 3.4 on may ask for TLS, even on a Unix socket. */
        mysql_options(link, MYSQL_OPT_SSL_VERIFY_SERVER_CERT, &(my_bool){0});
    }
    /* Else `localhost` would mean the default socket, whatever the port. */
    if (address.port && !address.socket) {
        mysql_options(link, MYSQL_OPT_PROTOCOL, &(unsigned){MYSQL_PROTOCOL_TCP});
    }
    return mysql_real_connect(link, address.socket ? "localhost" : address.host, address.user,
                              address.password, address.database, address.port, address.socket, 0)
               ? ANN_OK
               : failure(link, error);
}

ann_status maria_connect(const engine_context *context, engine_connection **connection,
                         ann_message *error) {
    engine_connection *self = *connection = calloc(1, sizeof *self);
    if (!self || !(self->link = mysql_init(NULL))) {
        return ann_fail(error, ANN_OUT_OF_MEMORY, "no memory for a connection");
    }
    self->context = context;
    ann_status status = open_link(self->link, context, error);
    /* Each batch is one statement, and is to be one transaction. */
    status = status != ANN_OK ? status : maria_run(self, NULL, error, "SET SESSION autocommit = 1");
    /* The lock is how maria_drop knows our sessions. */
    return status != ANN_OK
               ? status
               : maria_run(self, NULL, error, "DO GET_LOCK(CONCAT('%s_', CONNECTION_ID()), 0)",
                           context->table);
}

void maria_disconnect(engine_connection *connection) {
    MYSQL_STMT *statements[] = {connection->insert, connection->search};
    for (size_t i = 0; i < ANN_COUNT(statements); i++) {
        if (statements[i]) {
            mysql_stmt_close(statements[i]);
        }
    }
    mysql_close(connection->link);
    free(connection);
}

ann_status maria_identify(engine_connection *connection, engine_text *identity,
                          ann_message *error) {
    engine_text ef = {0};
    ann_status status = maria_run(connection, &ef, error, "SHOW VARIABLES LIKE 'mhnsw_ef_search'");
    if (status == ANN_OK && ef.length == 0) {
        return ann_fail(error, ANN_UNSUPPORTED, "the server is %s; vectors need MariaDB 11.7",
                        mysql_get_server_info(connection->link));
    }
    const char *place = connection->context->address
                            ? ", ' at ', CURRENT_USER(), ' on ', @@hostname, ':', @@port, ' ', "
                              "IFNULL(@@socket, ''), ', database ', IFNULL(DATABASE(), 'none')"
                            : "";
    return status != ANN_OK ? status
                            : maria_run(connection, identity, error,
                                        "SELECT CONCAT('MariaDB ', VERSION()%s)", place);
}

ann_status maria_read_setting(engine_connection *connection, const char *name, engine_text *value,
                              ann_message *error) {
    char escaped[2 * LONGEST_NAME + 1];
    mysql_real_escape_string(connection->link, escaped, name, strnlen(name, LONGEST_NAME));
    ann_status status = maria_run(connection, value, error,
                                  "SELECT variable_value FROM information_schema.session_variables "
                                  "WHERE variable_name = REPLACE('%s', '-', '_')",
                                  escaped);
    return status == ANN_OK && value->length == 0
               ? ann_fail(error, ANN_FAILED, "the server shows no value")
               : status;
}
