# A run on Kubernetes with KubeRay 1.6 or later: kubectl apply -f scripts/cluster/kuberay-job.yaml
# Set the image, built from the Dockerfile beside this file, and the bucket. The secret `unswayed` holds
# HF_TOKEN and the bucket's credentials. If the head is lost, a new cluster resumes the run from the bucket.
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: unswayed
spec:
  entrypoint: unswayed run safety-panel --out s3://my-bucket/runs/safety-panel --address auto --wait 1800
  backoffLimit: 3
  shutdownAfterJobFinishes: true
  rayClusterSpec:
    rayVersion: "2.61.0"
    authOptions: {mode: token}  # KubeRay makes the token, and gives it to every pod.
    headGroupSpec:
      rayStartParams: {num-cpus: "0"}
      template:
        spec:
          containers:
            - name: head
              image: &image my-registry/unswayed:0.1.0
              envFrom: &secrets [{secretRef: {name: unswayed}}]
              resources:
                limits: {cpu: "4", memory: 16Gi}
    workerGroupSpecs:
      - groupName: gpu
        replicas: 2
        minReplicas: 2
        maxReplicas: 2
        rayStartParams: {}
        template:
          spec:
            containers:
              - name: worker
                image: *image
                envFrom: *secrets
                resources:
                  limits: {cpu: "32", memory: 256Gi, nvidia.com/gpu: "4"}
