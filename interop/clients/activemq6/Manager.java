import com.arjuna.ats.arjuna.common.arjPropertyManager;
import com.arjuna.ats.arjuna.common.recoveryPropertyManager;
import com.arjuna.ats.arjuna.recovery.RecoveryManager;
import com.arjuna.ats.internal.jta.recovery.arjunacore.XARecoveryModule;
import com.arjuna.ats.jta.common.jtaPropertyManager;
import com.arjuna.ats.jta.recovery.XAResourceRecoveryHelper;
import jakarta.jms.*;
import jakarta.transaction.TransactionManager;
import java.util.List;
import javax.transaction.xa.*;
import org.apache.activemq.ActiveMQXAConnectionFactory;

/**
 * An application with Narayana, in a process of its own so that it can die.
 * Its transaction takes a message from NAME.in and sends it to NAME.out.
 */
final class Manager {
    /** The exit status of a process that died where it was told to. */
    static final int DIED = 9;

    /** Arguments: the broker's URL, Narayana's node name, NAME, and "recover" or the point at which to die. The log is in the working folder. */
    public static void main(String[] args) throws Exception {
        Thread.currentThread().setUncaughtExceptionHandler((thread, e) -> { // the client's threads would keep the process alive
            e.printStackTrace();
            System.exit(1);
        });
        configure(args[1]);
        XAConnection connection = new ActiveMQXAConnectionFactory(args[0]).createXAConnection();
        connection.start();
        if (args[3].equals("recover")) recover(connection.createXASession().getXAResource());
        else move(connection, args[2], args[3]);
        connection.close();
        System.exit(0);
    }

    static void configure(String node) throws Exception {
        arjPropertyManager.getCoreEnvironmentBean().setNodeIdentifier(node);
        arjPropertyManager.getCoordinatorEnvironmentBean().setTransactionStatusManagerEnable(false);
        jtaPropertyManager.getJTAEnvironmentBean().setXaRecoveryNodes(List.of(node));
        jtaPropertyManager.getJTAEnvironmentBean().setOrphanSafetyInterval(0);
        recoveryPropertyManager.getRecoveryEnvironmentBean().setRecoveryBackoffPeriod(1);
        recoveryPropertyManager.getRecoveryEnvironmentBean().setRecoveryListener(false);
    }

    /** The process dies as it reaches this point of the commit. */
    static void move(XAConnection connection, String name, String fatalPoint) throws Exception {
        XASession from = connection.createXASession(), to = connection.createXASession();
        TransactionManager manager = com.arjuna.ats.jta.TransactionManager.transactionManager();
        manager.begin();
        manager.getTransaction().enlistResource(new Branch(from.getXAResource(), fatalPoint));
        manager.getTransaction().enlistResource(new Branch(to.getXAResource(), fatalPoint));
        Message taken = from.createConsumer(from.createQueue(name + ".in")).receive(Kit.WAIT_MS);
        to.createProducer(to.createQueue(name + ".out")).send(taken);
        manager.commit();
    }

    /** A resource that is the same as no other, so that Narayana makes it a branch of its own, and needs two phases. */
    record Branch(XAResource broker, String fatalPoint) implements XAResource {
        static int prepared, committed;

        void reach(String point) {
            if (point.equals(fatalPoint)) Runtime.getRuntime().halt(DIED);
        }

        @Override public int prepare(Xid xid) throws XAException {
            int vote = broker.prepare(xid);
            if (++prepared == 2) reach("before-the-decision");
            return vote;
        }

        @Override public void commit(Xid xid, boolean onePhase) throws XAException {
            reach(committed++ == 0 ? "after-the-decision" : "between-the-commits");
            broker.commit(xid, onePhase);
        }

        @Override public boolean isSameRM(XAResource other) { return other == this; }
        @Override public void start(Xid xid, int flags) throws XAException { broker.start(xid, flags); }
        @Override public void end(Xid xid, int flags) throws XAException { broker.end(xid, flags); }
        @Override public void rollback(Xid xid) throws XAException { broker.rollback(xid); }
        @Override public void forget(Xid xid) throws XAException { broker.forget(xid); }
        @Override public Xid[] recover(int flags) throws XAException { return broker.recover(flags); }
        @Override public int getTransactionTimeout() throws XAException { return broker.getTransactionTimeout(); }
        @Override public boolean setTransactionTimeout(int seconds) throws XAException { return broker.setTransactionTimeout(seconds); }
    }

    static void recover(XAResource resource) {
        RecoveryManager recovery = RecoveryManager.manager(RecoveryManager.DIRECT_MANAGEMENT);
        XARecoveryModule.getRegisteredXARecoveryModule().addXAResourceRecoveryHelper(new XAResourceRecoveryHelper() {
            @Override public boolean initialise(String properties) {
                return true;
            }

            @Override public XAResource[] getXAResources() {
                return new XAResource[] {resource};
            }
        });
        recovery.scan();
    }
}
