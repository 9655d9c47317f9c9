FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION=0.1.0-dev
RUN CGO_ENABLED=0 go build -trimpath -ldflags "-s -w -X actormq/internal/base/release.Version=$VERSION" -o /out/broker ./cmd/broker \
    && mkdir /out/data

FROM scratch
COPY --from=build /out/broker /broker
COPY --from=build --chown=65532:65532 /out/data /data
USER 65532:65532
# A container's ports are beyond loopback, so the broker starts only with users or with --allow-anonymous.
ENV ACTORMQ_DATA=/data ACTORMQ_MQTT=:1883 ACTORMQ_STOMP=:61613 ACTORMQ_OPENWIRE=:61616 \
    ACTORMQ_AMQP=:5672 ACTORMQ_WS=:61614 ACTORMQ_HTTP=:8161
# Cron schedules follow TZ, as in -e TZ=Europe/Berlin. For liveness, probe /livez on 8161.
VOLUME /data
EXPOSE 1883 61613 61616 5672 61614 8161
ENTRYPOINT ["/broker"]
CMD ["serve"]
