package activemq

import (
	"os"
	"strings"
	"testing"

	"actormq/internal/server/config"
	"actormq/internal/testkit/testcert"
)

const (
	simpleLogins = `<simpleAuthenticationPlugin><users><authenticationUser username="ann" password="hush" groups="staff, other"/>
		<authenticationUser username="bob" password="hush"/></users></simpleAuthenticationPlugin>`
	rights = `<authorizationPlugin><map><authorizationMap><authorizationEntries>
		<authorizationEntry queue="a.>,topic://b" read="staff" write="staff,guests" admin="guests"/>
		<authorizationEntry topic="news" write="*"/>
		<authorizationEntry queue="home.%u" read="staff"/>
		<authorizationEntry queue="mine" read="ann" groupClass="org.apache.activemq.jaas.UserPrincipal"/>
		</authorizationEntries></authorizationMap></map></authorizationPlugin>`
	jaas             = `<jaasAuthenticationPlugin configuration="d"/>`
	propertiesModule = ` org.apache.activemq.jaas.properties.user="users.properties" org.apache.activemq.jaas.properties.group="groups.properties";`
)

func TestGroupsBecomeRoles(t *testing.T) {
	convertXML(t, withPlugins(simpleLogins+rights)).admits("ann", "hush", "staff", "*").admits("bob", "hush").never("hush", "home.%u}").
		has("deny_by_default: true", "{allow: [read, write], queue: a.>}", "{allow: [all], topic: b}", "{allow: [write, create], queue: a.>}",
			"{allow: [all], temporary: true}", "{topic: VirtualTopic.>, queue_rights_only: true}").
		says("xml:5: not carried: authorizationEntry…What it allows is denied")
	convertXML(t, withPlugins(simpleLogins)).admits("ann", "hush").never("deny_by_default", "allow_anonymous")
	convertXML(t, withPlugins(`<simpleAuthenticationPlugin anonymousAccessAllowed="true" anonymousGroup="guests"/>`+rights)).has("allow_anonymous: true", "guests")
	convertXML(t, withPlugins("")).has("allow_anonymous: true")
}

func TestWhatIsNotCarriedOfSecurityLetsNobodyIn(t *testing.T) {
	user := func(password string) string {
		return withPlugins(`<simpleAuthenticationPlugin><users><authenticationUser username="u" password="` + password + `"/></users></simpleAuthenticationPlugin>`)
	}
	for inside, note := range map[string]string{
		user("${none}"):                     "${none} has no value",
		user("ENC(abc)"):                    "encrypted",
		user(""):                            "a password has 1 to",
		user("#{vault.get()}"):              "only Spring can work out",
		user("#made") + `<bean id="made"/>`: "the bean made",
		configurer + user("${p:usual}"):     "may be in a file that could not be read",

		withPlugins(jaas): "login.config: no such file",
		withPlugins(`<jaasAuthenticationPlugin configuration="${x}"/>`):                            "its domain is not known",
		withPlugins(`<simpleAuthenticationPlugin anonymousAccessAllowed="${x}"/>`):                 "${x} has no value",
		withPlugins(`<bean class="com.example.Guard"/>`):                                           "--harmless com.example.Guard",
		withPlugins(simpleLogins + `<shiroPlugin/>`):                                               "--harmless shiroPlugin",
		withPlugins(`<statisticsBrokerPlugin xmlns="java://com.example"/>`):                        "com.example.statisticsBrokerPlugin",
		withPlugins(`<ref bean="elsewhere"/>`):                                                     "no file that was read defines this bean",
		withPlugins(rights):                                                                        "no authentication plugin",
		withPlugins(simpleLogins + rights + rights):                                                "several maps",
		broker(`plugins="#elsewhere"`, ""):                                                         "no file that was read defines this bean",
		broker(`parent="secured"`, ""):                                                             "inherits",
		broker("", simpleLogins):                                                                   "not understood in this place",
		broker("", `<messageAuthorizationPolicy><bean class="a.B"/></messageAuthorizationPolicy>`): "--harmless a.B",
		broker("", `<destinationInterceptors><bean class="a.B"/></destinationInterceptors>`):       "--harmless a.B",

		broker("", "") + `<import resource="guards.xml"/>`:                                                                                                       "--harmless guards.xml",
		broker("", "") + `<import resource="${where}"/>`:                                                                                                         "--harmless ${where}",
		broker("", "") + `<bean class="org.springframework.beans.factory.config.PropertyOverrideConfigurer"/>`:                                                   "PropertyOverrideConfigurer",
		broker(`id="b"`, "") + `<bean class="org.springframework.beans.factory.config.MethodInvokingFactoryBean"><property name="targetObject" ref="b"/></bean>`: "MethodInvokingFactoryBean",

		withPlugins(simpleLogins + `<authorizationPlugin><map><cachedLDAPAuthorizationMap connectionPassword="hush"/></map></authorizationPlugin>`): "Everything is denied",
	} {
		convertXML(t, inside).isClosed().says(note).never("hush")
	}
	convertXML(t, withPlugins(simpleLogins+`<bean class="com.example.Audit"/>`), "com.example.Audit").admits("ann", "hush").says("not carried: bean com.example.Audit")
	files{"activemq.xml": beans(configurer + user("${p}")), "a.properties": "p=ENC(abc)"}.convert(t, "-Dp=clear").admits("u", "clear")
}

func TestJAASStacks(t *testing.T) {
	const properties, guest, ldap = "org.apache.activemq.jaas.PropertiesLoginModule ", "org.apache.activemq.jaas.GuestLoginModule ", "org.apache.activemq.jaas.LDAPLoginModule "
	convert := func(modules string) result {
		return files{
			"activemq.xml":      beans(withPlugins(jaas + rights)),
			"login.config":      "/* the\ndomains */ first { a.B required; }; // end\nd {\n" + modules + "\n};",
			"users.properties":  "ann=old\nann=hush\\u00e9\nbob=hush\nsealed=ENC(abc)\na\\:b=hush",
			"groups.properties": "staff=ann, bob,Ann",
		}.convert(t).never("hush")
	}
	r := convert(properties+"required"+propertiesModule).admits("ann", "hushé", "staff", "user:ann", "*").admits("bob", "hush", "*").never("allow_anonymous").
		says("login.config:4: carried", `users.properties:4: not carried: user "sealed"`, `users.properties:5: not carried: user "a:b"`, "bob is not in the group", `member "Ann": no user has this name`)
	if !r.group.Users["sealed"].Suspended {
		t.Error("a user whose password is encrypted is not suspended")
	}
	convert(ldap+`sufficient connectionPassword="hush";`+properties+"sufficient"+propertiesModule).admits("bob", "hush", "*").says("not carried: " + ldap[:len(ldap)-1])
	convert(properties+"sufficient"+propertiesModule+guest+"sufficient;").admits("bob", "hush", "*").has("allow_anonymous: true", "guests")
	convert(guest+"sufficient credentialsInvalidate=true;"+properties+"requisite"+propertiesModule).admits("bob", "hush", "*").has("allow_anonymous: true")
	convert(guest+"sufficient;"+properties+"required"+propertiesModule).admits("ann", "hushé", "guests", "*")
	convert(ldap + "required;").isClosed().says("write the key ldap")
	convert(properties + "required" + propertiesModule + ldap + "required;").isClosed().says("another login module is required too")
	convert(ldap + "requisite;" + guest + "sufficient;").isClosed()
	convert(properties + "required").isClosed().says("login.config:5: this is not a JAAS configuration")
}

func pemOf(t *testing.T, paths ...string) (text string) {
	t.Helper()
	for _, path := range paths {
		content, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		text += string(content)
	}
	return text
}

func TestATLSPortStaysClosedUntilItsStoresAreConverted(t *testing.T) {
	authority := testcert.Authority(t)
	server := authority.Issue(t, "server")
	conf := files{
		"activemq.xml": beans(broker("", `<sslContext><sslContext keyStore="file:/etc/keys/broker.ks" keyStorePassword="hush" trustStore="broker.ts"/></sslContext>
			<plugins><jaasDualAuthenticationPlugin configuration="d" sslConfiguration="c"/></plugins>`+
			connectors("ssl://0.0.0.0:1", "mqtt+nio+ssl://0.0.0.0:2?needClientAuth=false&amp;transport.NeedClientAuth=true", "stomp+ssl://0.0.0.0:3?${options}"))),
		"login.config": "d { org.apache.activemq.jaas.PropertiesLoginModule required" + propertiesModule + `};
			c { org.apache.activemq.jaas.TextFileCertificateLoginModule required
			org.apache.activemq.jaas.textfiledn.user="dns.properties" org.apache.activemq.jaas.textfiledn.group="groups.properties"; };`,
		"users.properties": "ann=hush", "groups.properties": "", "dns.properties": "gate=CN=gateway-17, O=Acme\nall=/CN=.*/",
	}
	conf.convert(t).listensFor("").never("hush").says(`keytool -importkeystore -srckeystore "/etc/keys/broker.ks"…openssl pkcs12…conf/broker.ks.pem"`, "keytool -list -rfc")
	conf["broker.ks.pem"] = pemOf(t, server.KeyFile, server.CertFile)
	conf.convert(t).listensFor("openwire on 0.0.0.0:1 (TLS)")
	conf["broker.ts.pem"] = pemOf(t, authority.CertFile)
	r := conf.convert(t).listensFor("openwire on 0.0.0.0:1 (TLS) mqtt on 0.0.0.0:2 (TLS)").
		has("gateway-17: {certificate: 'CN=gateway-17, O=Acme'}").says(`dns.properties:2: not carried: user "all"`)
	if tls := r.loaded.Listeners[1].TLS; tls.ClientCA == "" || tls.ClientOptional || r.group.Users["ann"].Certificate != config.NoCertificate {
		t.Errorf("a certificate is not demanded, or would do for a password:\n%s", r.yaml)
	}
	conf["activemq.xml"] = strings.Replace(conf["activemq.xml"], `trustStore=`, `crlPath="revoked.crl" trustStore=`, 1)
	conf.convert(t).listensFor("openwire on 0.0.0.0:1 (TLS)").says("tls.crl")
	conf["revoked.crl"] = string(authority.Revoke(t))
	if r = conf.convert(t); !strings.HasSuffix(r.loaded.Listeners[1].TLS.CRL, "revoked.crl") {
		t.Errorf("the revocation list is not carried:\n%s", r.yaml)
	}
}

func TestTheConsoleAndItsRealm(t *testing.T) {
	mapping := func(path, roles string) string {
		return `<bean class="org.eclipse.jetty.security.ConstraintMapping"><property name="pathSpec" value="` + path + `"/><property name="constraint">
			<bean class="org.eclipse.jetty.util.security.Constraint"><property name="roles" value="` + roles + `"/><property name="authenticate" value="true"/></bean></property></bean>`
	}
	conf := files{
		"activemq.xml": beans(broker("", "") + `<import resource="jetty.xml"/>`),
		"jetty.xml": beans(mapping("/,*.jsp", "viewer,operator") + mapping("*.action", "operator") + `
			<bean id="realm" class="org.eclipse.jetty.security.HashLoginService"><property name="config" value="${activemq.conf}/realm.properties"/></bean>
			<bean class="org.eclipse.jetty.security.ConstraintSecurityHandler"><property name="loginService" ref="realm"/></bean>
			<bean class="org.apache.activemq.web.WebConsolePort"><property name="port" value="${port:8000}"/></bean>
			<bean class="org.eclipse.jetty.server.ServerConnector"><property name="port" value="#{systemProperties['jetty.port']}"/></bean>
			<bean class="org.eclipse.jetty.server.ServerConnector"><property name="port" value="8443"/>
			<constructor-arg><bean class="org.eclipse.jetty.util.ssl.SslContextFactory"><property name="keyStorePath" value="web.ks"/></bean></constructor-arg></bean>`),
	}
	conf.convert(t).listensFor("").says("not carried: web console…none could be carried")
	conf["realm.properties"] = "ops: hush, operator\nboss: hush ,viewer\nother: hush, none\nold: MD5:abc, operator"
	r := conf.convert(t).listensFor("http on 0.0.0.0:8000").never("hush").says("realm.properties:3: not carried", "realm.properties:4: not carried", "keytool…web.ks")
	if admins := r.loaded.Admins; len(admins) != 2 || admins["ops"].Role != config.RoleAdmin || admins["boss"].Role != config.RoleReadOnly || !admins["boss"].Hash.Matches([]byte("hush")) {
		t.Errorf("the admins are wrong:\n%s", r.yaml)
	}
}

func FuzzNoLoginConfigAdmitsEveryoneWithoutAGuestModule(f *testing.F) {
	f.Add("d { org.apache.activemq.jaas.PropertiesLoginModule required"+propertiesModule+" a.B optional x='y'; };", "ann=ENC(a)\nb\\u00e9 : \\\n ENC(b)", "staff=ann, bob")
	f.Fuzz(func(t *testing.T, domains, users, groups string) {
		conf := files{"activemq.xml": beans(withPlugins(jaas + rights)), "login.config": domains, "users.properties": users, "groups.properties": groups}
		conversion, err := Convert(conf.write(t), Options{Getenv: func(string) string { return "" }})
		if err == nil {
			_, err = conversion.YAML()
		}
		if err != nil {
			t.Fatal(err)
		} else if c := conversion.Config; len(c.Users) == 0 && !c.AllowAnonymous || c.AllowAnonymous && !strings.Contains(domains, "GuestLoginModule") {
			t.Fatalf("no login is checked:\n%s", conversion.Report)
		}
	})
}
