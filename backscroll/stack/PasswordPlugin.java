package backscroll;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.security.MessageDigest;
import java.util.List;
import java.util.function.UnaryOperator;
import org.opensearch.OpenSearchSecurityException;
import org.opensearch.common.settings.Setting;
import org.opensearch.common.settings.Setting.Property;
import org.opensearch.common.settings.Settings;
import org.opensearch.common.util.concurrent.ThreadContext;
import org.opensearch.core.common.io.stream.NamedWriteableRegistry;
import org.opensearch.core.rest.RestStatus;
import org.opensearch.core.transport.TransportResponse;
import org.opensearch.plugins.*;
import org.opensearch.rest.*;
import org.opensearch.transport.*;
import org.opensearch.transport.client.node.NodeClient;

/** Refuses every request, over HTTP or from another node, whose Authorization header is not the configured one. */
public class PasswordPlugin extends Plugin implements ActionPlugin, NetworkPlugin {
    private static final String HEADER = "Authorization";
    private static final Setting<String> EXPECTED =
        Setting.simpleString("backscroll.authorization", Property.NodeScope, Property.Filtered);

    private final String expected;

    public PasswordPlugin(Settings settings) {
        expected = EXPECTED.get(settings);
    }

    @Override
    public List<Setting<?>> getSettings() {
        return List.of(EXPECTED);
    }

    private void check(String given) {
        if (given == null || !MessageDigest.isEqual(given.getBytes(UTF_8), expected.getBytes(UTF_8))) {
            var refusal = new OpenSearchSecurityException(
                "Wrong or missing password. `backscroll admin env` prints it.", RestStatus.UNAUTHORIZED);
            refusal.addHeader("WWW-Authenticate", "Basic realm=\"Backscroll\"");
            throw refusal;
        }
    }

    @Override
    public UnaryOperator<RestHandler> getRestHandlerWrapper(ThreadContext context) {
        return handler -> new RestHandler.Wrapper(handler) {
            @Override
            public void handleRequest(RestRequest request, RestChannel channel, NodeClient client) throws Exception {
                check(request.header(HEADER));
                super.handleRequest(request, channel, client);
            }
        };
    }

    @Override
    public List<TransportInterceptor> getTransportInterceptors(NamedWriteableRegistry registry, ThreadContext context) {
        return List.of(new TransportInterceptor() {
            @Override
            public <T extends TransportRequest> TransportRequestHandler<T> interceptHandler(
                    String action, String executor, boolean force, TransportRequestHandler<T> handler) {
                return (request, channel, task) -> {
                    check(context.getHeader(HEADER));
                    handler.messageReceived(request, channel, task);
                };
            }

            // A node sends the header with each request of its own, also with those to itself.
            @Override
            public AsyncSender interceptSender(AsyncSender sender) {
                return new AsyncSender() {
                    @Override
                    public <T extends TransportResponse> void sendRequest(
                            Transport.Connection connection, String action, TransportRequest request,
                            TransportRequestOptions options, TransportResponseHandler<T> handler) {
                        try (var restored = context.newStoredContext(true)) {
                            if (context.getHeader(HEADER) == null) {
                                context.putHeader(HEADER, expected);
                            }
                            sender.sendRequest(connection, action, request, options, handler);
                        }
                    }
                };
            }
        });
    }
}
