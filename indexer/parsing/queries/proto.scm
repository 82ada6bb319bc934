(message (message_name) @name) @type
(enum (enum_name) @name) @type
(service (service_name) @name) @type
(rpc (rpc_name) @name) @function
