AWSTemplateFormatVersion: "2010-09-09"
Description: The queue from which scaler learns of this region's Spot interruptions

Parameters:
  QueueName:
    Type: String
    Default: scaler
    Description: If you change it, change it in ec2-policy.json too

Resources:
  Queue:
    Type: AWS::SQS::Queue
    Properties:
      QueueName: {Ref: QueueName}
      # A warning comes two minutes ahead, and is of no use much later.
      MessageRetentionPeriod: 300
      SqsManagedSseEnabled: true

  Rule:
    Type: AWS::Events::Rule
    Properties:
      State: ENABLED
      EventPattern:
        source: [aws.ec2]
        detail-type: [EC2 Spot Instance Interruption Warning]
      Targets:
        - Id: scaler
          Arn: {"Fn::GetAtt": [Queue, Arn]}

  # A message on the queue drains a machine, so this lets in the rule alone.
  QueuePolicy:
    Type: AWS::SQS::QueuePolicy
    Properties:
      Queues: [{Ref: Queue}]
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {Service: events.amazonaws.com}
            Action: sqs:SendMessage
            Resource: {"Fn::GetAtt": [Queue, Arn]}
            Condition:
              ArnEquals:
                aws:SourceArn: {"Fn::GetAtt": [Rule, Arn]}

Outputs:
  InterruptionQueue:
    Description: The value of the account's interruptionQueue
    Value: {Ref: Queue}
