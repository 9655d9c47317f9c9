import static javax.transaction.xa.XAResource.*;

import javax.jms.*;
import javax.transaction.xa.*;
import org.apache.activemq.ActiveMQXAConnectionFactory;
import org.apache.activemq.command.ActiveMQQueue;
import org.apache.activemq.command.XATransactionId;

/** Prepared URL prepare|commit: prepares a branch that moves the first message of xa.in to xa.out; or commits what recovery finds, and prints how much. */
public class Prepared {
    public static void main(String[] args) throws Exception {
        XAConnection connection = new ActiveMQXAConnectionFactory(args[0]).createXAConnection();
        connection.start();
        XASession session = connection.createXASession();
        XAResource resource = session.getXAResource();
        if (args[1].equals("prepare")) {
            XATransactionId xid = new XATransactionId();
            xid.setGlobalTransactionId(new byte[] {1});
            xid.setBranchQualifier(new byte[] {2});
            resource.start(xid, TMNOFLAGS);
            session.createProducer(new ActiveMQQueue("xa.out")).send(session.createConsumer(new ActiveMQQueue("xa.in")).receive());
            resource.end(xid, TMSUCCESS);
            resource.prepare(xid);
        } else {
            Xid[] found = resource.recover(TMSTARTRSCAN);
            for (Xid xid : found) resource.commit(xid, false);
            System.out.println(found.length);
        }
        System.exit(0);
    }
}
